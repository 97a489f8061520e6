include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
check_c_source_compiles("int main(void) { return 0; }" has_thread_sanitizer)

add_executable(tern-threads threads.c compiling.c ../faults/step.c ../suite/suite.c)
target_link_libraries(tern-threads PRIVATE tern_cases tern_mock)
add_dependencies(tern-threads hip_double)
if(TERN_SANITIZE) # which ThreadSanitizer can't join
  target_link_libraries(tern-threads PRIVATE tern_objects)
elseif(has_thread_sanitizer)
  # A copy of the library, compiled for it.
  set_source_files_properties(${embedded} PROPERTIES GENERATED ON)
  compile_library(tern_watched OBJECT)
  set_target_properties(tern_watched PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(tern_watched PUBLIC -fsanitize=thread -O1)
  target_link_libraries(tern-threads PRIVATE tern_watched ${system_libraries})
  target_link_options(tern-threads PRIVATE -fsanitize=thread)
  # Older ones can't start on kernels that randomise addresses widely.
  execute_process(COMMAND setarch -R true RESULT_VARIABLE is_refused OUTPUT_QUIET ERROR_QUIET)
  if(NOT is_refused)
    set(launcher setarch -R)
  endif()
else()
  target_link_libraries(tern-threads PRIVATE tern_objects)
  add_missing_test(threads/sanitizer ThreadSanitizer)
endif()

function(add_threads_test name kind)
  add_test(NAME threads/${name} COMMAND ${launcher} $<TARGET_FILE:tern-threads> ${kind})
  set_tests_properties(threads/${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 ENVIRONMENT
    "TERN_BACKEND=${name};TERN_CACHE_DIR=${TERN_TEST_CACHE};${ARGN}")
endfunction()
# Drivers order their own accesses by means that the sanitizer can't see.
set(trust_drivers TSAN_OPTIONS=ignore_noninstrumented_modules=1)
add_threads_test(mock mock)
add_threads_test(opencl real ${trust_drivers})
add_threads_test(hip real ${trust_drivers} TERN_HIP_PATH=${TERN_HIP_DOUBLE_DIR})
add_threads_test(cuda real ${trust_drivers})
