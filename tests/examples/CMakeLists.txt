# Usage: add_example(NAME EXPECTED_OUTPUT COMMAND PROGRAM ARGUMENT... [ENVIRONMENT VARIABLE=VALUE...])
function(add_example name expected)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" "COMMAND;ENVIRONMENT")
  add_test(NAME example/${name} COMMAND ${given_COMMAND})
  set(environment TERN_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache ${given_ENVIRONMENT})
  set_tests_properties(example/${name} PROPERTIES ENVIRONMENT "${environment}"
                       PASS_REGULAR_EXPRESSION ${expected} FAIL_REGULAR_EXPRESSION Sanitizer)
endfunction()

add_example(rope "position 1: 0.540 0.841" COMMAND example-rope)

set(unit_rows "row 0: 0.050 to 0.050\nrow 1: 0.600 to 0.800"
              COMMAND example-own-kernel ${PROJECT_SOURCE_DIR}/examples/unit_rows.tk)
add_example(own_kernel ${unit_rows})
add_example(own_kernel/hip ${unit_rows} ENVIRONMENT TERN_BACKEND=hip TERN_HIP_PATH=${TERN_HIP_DOUBLE_DIR})

if(TARGET example-with-opencl)
  add_example(with_opencl "softmax: 0.100 0.200 0.300 0.400" COMMAND example-with-opencl)
else()
  add_missing_test(example/with_opencl "OpenCL's headers and loader")
endif()

add_test(NAME example/readme COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
                                     -P ${CMAKE_CURRENT_SOURCE_DIR}/readme.cmake)
