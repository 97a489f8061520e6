# The real backends, on vendors' libraries that are missing, odd or failing.
set(fake_cuda_dir ${CMAKE_CURRENT_BINARY_DIR}/fake_cuda)
add_library(fake_cuda SHARED fake_cuda.c)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                           LIBRARY_OUTPUT_DIRECTORY ${fake_cuda_dir})
target_include_directories(fake_cuda PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(fake_cuda PRIVATE -Wno-unused-parameter)
# It is NVRTC too, and a ROCm 7 that must not be chosen.
foreach(name libnvrtc.so.12 libamdhip64.so.7)
  add_custom_command(TARGET fake_cuda POST_BUILD
                     COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 ${fake_cuda_dir}/${name})
endforeach()

add_executable(drivers-test scenarios.c installations.c main.c sweeps.c tap.c)
target_link_libraries(drivers-test PRIVATE tern_objects ${CMOCKA_LIBRARY})
target_link_options(drivers-test PRIVATE LINKER:--wrap=dlopen,--wrap=dlsym)
add_dependencies(drivers-test fake_cuda hip_double)

function(add_drivers_test name)
  add_test(NAME drivers/${name} COMMAND drivers-test ${name})
  set(environment TERN_CUDA_PATH=${fake_cuda_dir} TERN_TARGET= TERN_CACHE_LIMIT=
                  TERN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache ${ARGN})
  set_tests_properties(drivers/${name} PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77)
endfunction()
add_drivers_test(cuda)
add_drivers_test(hip TERN_HIP_PATH=${TERN_HIP_DOUBLE_DIR})
add_drivers_test(opencl)

find_library(TERN_HIPRTC NAMES libhiprtc.so.7 libhiprtc.so.6 HINTS ENV ROCM_PATH ENV CONDA_PREFIX
             PATHS /opt/rocm PATH_SUFFIXES lib)
if(TERN_HIPRTC)
  get_filename_component(rocm_dir ${TERN_HIPRTC} DIRECTORY)
  add_drivers_test(rocm TERN_HIP_PATH=${rocm_dir})
else()
  add_missing_test(drivers/rocm "hipRTC of ROCm 6 or 7; set TERN_HIPRTC")
endif()
