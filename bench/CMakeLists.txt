# The helper kernels' text, as the items of a C array.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS harness/helpers.tk)
file(READ harness/helpers.tk helpers HEX)
string(REGEX REPLACE "(..)" "0x\\1," helpers "${helpers}")
file(CONFIGURE OUTPUT helpers.inc CONTENT "${helpers}\n")

# It doesn't link the library, so that a test can run the workloads on a build of its own.
file(GLOB workload_sources CONFIGURE_DEPENDS harness/*.c workloads/*.c)
add_library(tern_workloads STATIC ${workload_sources})
target_include_directories(tern_workloads PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tern_workloads PUBLIC tern_reference tern_models)

# The commit is noted at each build, and now too, for tools that read the sources without building.
set(note_commit ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${PROJECT_SOURCE_DIR}/cmake/commit.cmake)
execute_process(COMMAND ${note_commit} WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(tern_commit COMMAND ${note_commit} BYPRODUCTS commit.h)

# Objects, so that a test can link the same tool around a faulty op.
file(GLOB tool_sources CONFIGURE_DEPENDS analysis/*.c cli/*.c commands/*.c timing/*.c workers/*.c)
list(FILTER tool_sources EXCLUDE REGEX "/overhead\\.c$")
add_library(tern_bench_objects OBJECT ${tool_sources})
add_dependencies(tern_bench_objects tern_commit)
target_include_directories(tern_bench_objects PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(tern_bench_objects SYSTEM PUBLIC ${JANSSON_INCLUDE_DIR})
target_link_libraries(tern_bench_objects PUBLIC tern_workloads tern_case_families ${JANSSON_LIBRARY})

add_executable(tern-bench)
target_link_libraries(tern-bench PRIVATE tern_bench_objects tern_workloads tern_reference tern)
set_target_properties(tern-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(tern-overhead timing/overhead.c timing/statistics.c)
target_include_directories(tern-overhead PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tern-overhead PRIVATE tern m ${CMAKE_DL_LIBS})
set_target_properties(tern-overhead PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
