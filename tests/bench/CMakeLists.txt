add_executable(tern-bench-faulty faulty_rope.c faulty_reductions.c)
target_link_libraries(tern-bench-faulty PRIVATE tern_bench_objects tern_workloads tern_reference tern)
target_link_options(tern-bench-faulty PRIVATE LINKER:--wrap=tern_rope LINKER:--wrap=tern_cross_entropy
                                              LINKER:--wrap=tern_rms_norm_backward)

add_executable(bench-cli-test test_cli.c)
target_include_directories(bench-cli-test SYSTEM PRIVATE ${JANSSON_INCLUDE_DIR})
target_link_libraries(bench-cli-test PRIVATE ${CMOCKA_LIBRARY} ${JANSSON_LIBRARY})
target_compile_definitions(bench-cli-test PRIVATE BENCH_PATH="$<TARGET_FILE:tern-bench>"
                                                  FAULTY_BENCH_PATH="$<TARGET_FILE:tern-bench-faulty>")
add_dependencies(bench-cli-test tern-bench tern-bench-faulty)
add_test(NAME bench_cli COMMAND bench-cli-test)

add_pytest(bench_compare test_compare.py pytest_benchmark TERN_BENCH=$<TARGET_FILE:tern-bench>)
add_pytest(bench_files test_files.py pytest TERN_BENCH=$<TARGET_FILE:tern-bench>
           TERN_FAULTY_BENCH=$<TARGET_FILE:tern-bench-faulty>)
add_pytest(bench_report test_report.py "pytest, selenium" TERN_BENCH=$<TARGET_FILE:tern-bench>)
set_tests_properties(bench_report PROPERTIES LABELS full)

# Every layer and model at its small size, call by call against the reference. A machine that lacks
# the backend skips it.
function(add_model_rows name backend)
  add_test(NAME bench_models/${name} COMMAND tern-bench run --backend ${backend} --size small
           --filter "^nanogpt_(mlp|csa|block|gpt2)|^llama2_(causal|mlp)|^(open_)?llama_|train|^decode_")
  set_tests_properties(bench_models/${name} PROPERTIES TIMEOUT 3600 LABELS full
    SKIP_REGULAR_EXPRESSION "no backend could start"
    ENVIRONMENT "TERN_CACHE_DIR=${TERN_TEST_CACHE};${ARGN}")
endfunction()
add_model_rows(opencl opencl)
add_model_rows(hip hip TERN_HIP_PATH=${TERN_HIP_DOUBLE_DIR})
add_model_rows(cuda cuda)
set_tests_properties(bench_models/opencl PROPERTIES LABELS "")

# On a GPU it holds Llama 2 7B, which may leave no memory for other tests.
add_test(NAME bench_check COMMAND tern-bench check --backend opencl)
set_tests_properties(bench_check PROPERTIES TIMEOUT 3600 LABELS full RUN_SERIAL ON
                     ENVIRONMENT TERN_CACHE_DIR=${TERN_TEST_CACHE})
