foreach(part cover loop)
  add_executable(gate-${part}-test ${part}.c ${part}_test.c)
  target_include_directories(gate-${part}-test PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(gate-${part}-test PRIVATE ${CMOCKA_LIBRARY})
  add_test(NAME gate/${part} COMMAND gate-${part}-test)
endforeach()

add_executable(tern-gate amd.c cover.c drive_cases.c drive_probe.c drive_workloads.c floors.c
                         inspect.c instructions.c listing.c loop.c main.c nvidia.c recorder.c)
target_link_libraries(tern-gate PRIVATE tern_objects tern_cases tern_workloads)
set_target_properties(tern-gate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# What the gate has cached goes with one way to call the compilers and to read their reports.
provide_model(reader_hash amd.c chip.h instructions.c listing.c loop.c loop.h nvidia.c
              ../../backends/cuda/nvrtc.c ../../backends/hip/hiprtc.c)
set_source_files_properties(inspect.c PROPERTIES COMPILE_DEFINITIONS READER_HASH=0x${reader_hash})

foreach(chip sm_80 sm_86 sm_90a sm_120a gfx90a gfx942 gfx1100 gfx1201)
  add_test(NAME gate/${chip} COMMAND tern-gate --cache ${CMAKE_CURRENT_BINARY_DIR}/cache ${chip})
  set_tests_properties(gate/${chip} PROPERTIES LABELS full)
  if(NOT TERN_REQUIRE_ALL)
    set_tests_properties(gate/${chip} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endforeach()
