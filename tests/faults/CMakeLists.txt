# ThreadSanitizer must not see the mock's lock, and malloc is called before any sanitizer starts.
add_library(tern_mock STATIC mock.c)
target_include_directories(tern_mock PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(tern_mock PRIVATE -fno-sanitize=thread)
set_source_files_properties(heap.c PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-fno-builtin")

add_executable(tern-faults calls.c endurance.c flaky.c heap.c main.c ops.c room.c stage.c step.c
                           sweep.c ../suite/suite.c)
target_link_libraries(tern-faults PRIVATE tern_objects tern_cases tern_mock)
target_link_options(tern-faults PRIVATE LINKER:--wrap=test_check)

# So that the test fails if some op has no case.
file(GLOB headers ${PROJECT_SOURCE_DIR}/api/include/tern/*.h)
set(ops "")
foreach(header ${headers})
  file(READ ${header} text)
  string(REGEX MATCHALL "tern_stream \\*stream,[ \n]+const tern_[a-z_]+_args" found "${text}")
  list(APPEND ops ${found})
endforeach()
list(LENGTH ops op_count)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set_source_files_properties(ops.c PROPERTIES COMPILE_DEFINITIONS OP_COUNT=${op_count})

add_test(NAME faults/mock COMMAND tern-faults mock)
function(add_real_faults name backend)
  add_test(NAME faults/${name} COMMAND tern-faults real)
  set_tests_properties(faults/${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
    "TERN_BACKEND=${backend};TERN_CACHE_DIR=${TERN_TEST_CACHE};${ARGN}")
endfunction()
add_dependencies(tern-faults hip_double)
add_real_faults(opencl opencl)
add_real_faults(hip hip TERN_HIP_PATH=${TERN_HIP_DOUBLE_DIR})
add_real_faults(cuda cuda)
