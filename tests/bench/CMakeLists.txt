add_executable(tern-bench-faulty faulty_rope.c faulty_reductions.c)
target_link_libraries(tern-bench-faulty PRIVATE tern_bench_objects tern_workloads tern_reference tern)
target_link_options(tern-bench-faulty PRIVATE LINKER:--wrap=tern_rope LINKER:--wrap=tern_cross_entropy
                                              LINKER:--wrap=tern_rms_norm_backward)

add_executable(bench-cli-test test_cli.c)
target_include_directories(bench-cli-test SYSTEM PRIVATE ${JANSSON_INCLUDE_DIR})
target_link_libraries(bench-cli-test PRIVATE cmocka ${JANSSON_LIBRARY})
target_compile_definitions(bench-cli-test PRIVATE BENCH_PATH="$<TARGET_FILE:tern-bench>"
                                                  FAULTY_BENCH_PATH="$<TARGET_FILE:tern-bench-faulty>")
add_dependencies(bench-cli-test tern-bench tern-bench-faulty)
add_test(NAME bench_cli COMMAND bench-cli-test)
