add_executable(gate-cover-test cover.c cover_test.c)
target_include_directories(gate-cover-test PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(gate-cover-test PRIVATE ${CMOCKA_LIBRARY})
add_test(NAME gate/cover COMMAND gate-cover-test)

add_executable(tern-gate amd.c cover.c drive_cases.c drive_workloads.c inspect.c instructions.c
                         main.c nvidia.c recorder.c)
target_link_libraries(tern-gate PRIVATE tern_objects tern_cases tern_workloads)
set_target_properties(tern-gate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# What the gate has cached goes with one way to call the compilers and to read their reports.
provide_model(reader_hash amd.c chip.h instructions.c nvidia.c ../../backends/cuda/nvrtc.c
              ../../backends/hip/hiprtc.c)
set_source_files_properties(inspect.c PROPERTIES COMPILE_DEFINITIONS READER_HASH=0x${reader_hash})

foreach(chip sm_80 sm_86 sm_90a sm_120a gfx90a gfx942 gfx1100)
  add_test(NAME gate/${chip} COMMAND tern-gate --cache ${CMAKE_CURRENT_BINARY_DIR}/cache ${chip})
  set_tests_properties(gate/${chip} PROPERTIES LABELS full)
  if(NOT TERN_REQUIRE_ALL)
    set_tests_properties(gate/${chip} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endforeach()
