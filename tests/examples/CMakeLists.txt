# Usage: add_example(NAME EXPECTED_OUTPUT COMMAND PROGRAM ARGUMENT... [ENVIRONMENT VARIABLE=VALUE...])
function(add_example name expected)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" "COMMAND;ENVIRONMENT")
  add_test(NAME example/${name} COMMAND ${given_COMMAND})
  set(environment TERN_CACHE_DIR=${TERN_TEST_CACHE} ${given_ENVIRONMENT})
  set_tests_properties(example/${name} PROPERTIES ENVIRONMENT "${environment}"
                       PASS_REGULAR_EXPRESSION ${expected} FAIL_REGULAR_EXPRESSION Sanitizer)
endfunction()

add_example(rope "position 1: 0.540 0.841" COMMAND example-rope)

set(unit_rows "row 0: 0.050 to 0.050\nrow 1: 0.600 to 0.800"
              COMMAND example-own-kernel ${PROJECT_SOURCE_DIR}/examples/unit_rows.tk)
add_example(own_kernel ${unit_rows})
add_example(own_kernel/hip ${unit_rows} ENVIRONMENT TERN_BACKEND=hip TERN_HIP_PATH=${TERN_HIP_DOUBLE_DIR})

set(squared_relu "the last element: 81\n"
                 COMMAND example-own-tiles ${PROJECT_SOURCE_DIR}/examples/squared_relu.tk)
add_example(own_tiles ${squared_relu})
add_example(own_tiles/hip ${squared_relu} ENVIRONMENT TERN_BACKEND=hip TERN_HIP_PATH=${TERN_HIP_DOUBLE_DIR})

if(TARGET example-with-cuda)
  add_test(NAME example/with_cuda/build
           COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target example-with-cuda)
  add_example(with_cuda "softmax: 10.0% 20.0% 30.0% 40.0%" COMMAND ${PROJECT_BINARY_DIR}/examples/with-cuda)
  set_tests_properties(example/with_cuda/build PROPERTIES FIXTURES_SETUP with_cuda RUN_SERIAL ON)
  set_tests_properties(example/with_cuda PROPERTIES FIXTURES_REQUIRED with_cuda
                       SKIP_REGULAR_EXPRESSION "driver version is insufficient|no CUDA-capable device")
endif()

if(TARGET example-with-opencl)
  add_example(with_opencl "softmax: 0.100 0.200 0.300 0.400" COMMAND example-with-opencl)
else()
  add_missing_test(example/with_opencl "OpenCL's headers and loader")
endif()

add_test(NAME example/readme COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
                                     -P ${CMAKE_CURRENT_SOURCE_DIR}/readme.cmake)
