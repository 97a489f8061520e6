set(TERN_TEST_CACHE ${CMAKE_CURRENT_BINARY_DIR}/cache CACHE PATH "The tests' kernel cache")

find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_LIBRARY)
  message(FATAL_ERROR "cmocka is missing: install libcmocka-dev, or set TERN_BUILD_TESTS=OFF")
endif()

option(TERN_REQUIRE_ALL "Fail, rather than skip, a test whose header, compiler or tool is missing" OFF)

# Stands in for a test that can't run here, and says what it needs.
function(add_missing_test name needed)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "missing: ${needed}")
  if(TERN_REQUIRE_ALL)
    set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION missing)
  else()
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION missing)
  endif()
endfunction()

# Runs FILE with a Python that has MODULES, and with any variables that follow. Debian's Python may
# not be the first on the path.
function(add_pytest name file modules)
  foreach(python python3 /usr/bin/python3)
    execute_process(COMMAND ${python} -c "import ${modules}; from datetime import UTC"
                    RESULT_VARIABLE is_lacking OUTPUT_QUIET ERROR_QUIET)
    if(NOT is_lacking)
      add_test(NAME ${name} COMMAND ${python} -B -m pytest -q -p no:cacheprovider
                                    ${CMAKE_CURRENT_SOURCE_DIR}/${file})
      set_tests_properties(${name} PROPERTIES ENVIRONMENT "${ARGN}")
      return()
    endif()
  endforeach()
  add_missing_test(${name} "Python 3.11 with ${modules}")
endfunction()

# The cases, with failures that go to cmocka.
add_library(tern_cases OBJECT testing.c)
target_link_libraries(tern_cases PUBLIC tern_case_families ${CMOCKA_LIBRARY})

# The suite holds the library's objects, to reach its insides and to count its allocations.
file(GLOB_RECURSE suite_sources CONFIGURE_DEPENDS suite/*.c)
add_executable(tern-tests ${suite_sources})
target_link_libraries(tern-tests PRIVATE tern_objects tern_cases)
function(give_kernel file macro kernel)
  set_source_files_properties(${file} PROPERTIES OBJECT_DEPENDS ${kernel}
                                                 COMPILE_DEFINITIONS ${macro}="${kernel}")
endfunction()
give_kernel(suite/dialect/tiles.c TILES_SOURCE ${CMAKE_CURRENT_SOURCE_DIR}/suite/dialect/tiles.tk)
give_kernel(suite/dialect/user_tiles.c SQUARED_RELU_SOURCE ${PROJECT_SOURCE_DIR}/examples/squared_relu.tk)
target_link_options(tern-tests PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)

add_subdirectory(hip_double)
add_subdirectory(cuda_double)
add_dependencies(tern-tests hip_double cuda_double)

# The suite on one backend and target. Most of its time goes into compiling, on one core, so four
# processes share it. The tests that take gigabytes of a GPU run apart, one process at a time. What
# the machine lacks is skipped, by name.
function(add_suite name backend target)
  cmake_parse_arguments(PARSE_ARGV 3 given "" "LABEL" "")
  set(environment TERN_BACKEND=${backend} TERN_TARGET=${target}
                  TERN_CACHE_DIR=${TERN_TEST_CACHE} ${given_UNPARSED_ARGUMENTS})
  set(huge "huge_*|*_past_32_bit_offsets")
  foreach(part 0 1 2 3 huge)
    set(test suite/${name}/${part})
    if(part STREQUAL "huge")
      add_test(NAME ${test} COMMAND tern-tests "@(${huge})")
      set_tests_properties(${test} PROPERTIES ENVIRONMENT "${environment}" RESOURCE_LOCK gpu_memory)
    else()
      add_test(NAME ${test} COMMAND tern-tests "!(${huge})")
      set_tests_properties(${test} PROPERTIES ENVIRONMENT "${environment};TERN_TEST_SHARD=${part}/4")
    endif()
    set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 77 COST 100 TIMEOUT 3600
                                            LABELS "${given_LABEL}")
  endforeach()
endfunction()
add_suite(opencl opencl portable)
# A second compiler and runtime find what PoCL forgives.
set(TERN_INTEL_OPENCL_ICD "" CACHE FILEPATH "The .icd file of Intel's OpenCL for CPUs, for the full tests")
if(TERN_INTEL_OPENCL_ICD)
  add_suite(opencl/intel opencl portable OCL_ICD_VENDORS=${TERN_INTEL_OPENCL_ICD} LABEL full)
else()
  add_missing_test(suite/opencl/intel "TERN_INTEL_OPENCL_ICD, which scripts/test --full sets")
  set_tests_properties(suite/opencl/intel PROPERTIES LABELS full)
endif()
# Rusticl is what AMD's and Intel's cards have on a desktop with no vendor's stack. Its device here,
# llvmpipe, ends a thread's loops after 65535 rounds in all, so the sizes are tiny.
find_file(TERN_RUSTICL_ICD rusticl.icd PATHS /etc/OpenCL/vendors)
if(TERN_RUSTICL_ICD)
  add_suite(opencl/mesa opencl portable OCL_ICD_VENDORS=${TERN_RUSTICL_ICD} RUSTICL_ENABLE=llvmpipe
            TERN_TEST_TINY=1 LABEL full)
else()
  add_missing_test(suite/opencl/mesa "Mesa's OpenCL: install mesa-opencl-icd")
  set_tests_properties(suite/opencl/mesa PROPERTIES LABELS full)
endif()
add_suite(opencl/sm80 opencl sm80)
add_suite(hip hip "" TERN_HIP_PATH=${TERN_HIP_DOUBLE_DIR})
# The portable tiles as a GPU lays them out, which PoCL doesn't.
add_test(NAME suite/hip/portable COMMAND tern-tests tile*)
set_tests_properties(suite/hip/portable PROPERTIES ENVIRONMENT
  "TERN_BACKEND=hip;TERN_TARGET=portable;TERN_HIP_PATH=${TERN_HIP_DOUBLE_DIR};TERN_CACHE_DIR=${TERN_TEST_CACHE}")
# The double's first device is a gfx90a. These have other matrix instructions.
foreach(chip gfx942 gfx950 gfx1100 gfx1201)
  add_test(NAME suite/hip/${chip} COMMAND tern-tests "@(tile*|gemm*_random_[01]|attention?(_backward)_random_[12])")
  set_tests_properties(suite/hip/${chip} PROPERTIES ENVIRONMENT
    "TERN_BACKEND=hip;HIP_DOUBLE_CHIP=${chip};TERN_HIP_PATH=${TERN_HIP_DOUBLE_DIR};TERN_CACHE_DIR=${TERN_TEST_CACHE}")
  add_suite(hip/${chip}/all hip "" HIP_DOUBLE_CHIP=${chip} TERN_HIP_PATH=${TERN_HIP_DOUBLE_DIR} LABEL full)
endforeach()
add_suite(hip/hardware hip "")
add_suite(cuda cuda "")
add_suite(cuda/sm120 cuda sm120)
add_suite(cuda/sm80 cuda sm80)
add_suite(cuda/portable cuda portable)

# On the CUDA double, which shows a slot that is used too early or too late. The other tests would
# add only time.
function(add_double_suite target)
  add_test(NAME suite/cuda/double/${target}
           COMMAND tern-tests "@(tile|ring|user|gemm|attention)!(*_past_32_bit_offsets)")
  set_tests_properties(suite/cuda/double/${target} PROPERTIES COST 100 TIMEOUT 3600
                       ENVIRONMENT "TERN_BACKEND=cuda;TERN_TARGET=${target};${TERN_CUDA_DOUBLE}")
endfunction()
add_double_suite(sm90)
# Every op on rows, since only here do clusters share them.
add_test(NAME suite/cuda/double/rows COMMAND tern-tests "@(argmax|softmax|*norm|cross_entropy)!(*_past_32_bit_offsets)")
set_tests_properties(suite/cuda/double/rows PROPERTIES COST 100 TIMEOUT 3600
                     ENVIRONMENT "TERN_BACKEND=cuda;TERN_TARGET=sm90;${TERN_CUDA_DOUBLE}")
add_double_suite(sm120)
add_double_suite(sm80)
# The tiles that only 99 KiB takes.
add_test(NAME suite/cuda/double/sm86 COMMAND tern-tests "attention_@(wide_heads*|backward_random_[0-3])")
set_tests_properties(suite/cuda/double/sm86 PROPERTIES COST 100 TIMEOUT 3600
                     ENVIRONMENT "TERN_BACKEND=cuda;TERN_TARGET=sm86;${TERN_CUDA_DOUBLE}")
add_pytest(mutants mutants/test_mutants.py pytest TERN_TESTS=$<TARGET_FILE:tern-tests> ${TERN_CUDA_DOUBLE})
set_tests_properties(mutants PROPERTIES LABELS full TIMEOUT 3600)

# OpenCL C has none. PoCL and Oclgrind take them all the same, and NVIDIA's compiler doesn't.
add_test(NAME kernels/no_variadic_macros WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
         COMMAND sh -c "grep -rnE 'define +\\w+\\([^)]*[.]{3}' kernels; test $? = 1")

find_program(ABIDIFF abidiff)
if(ABIDIFF)
  add_pytest(abi abi/test_abi.py pytest)
else()
  add_missing_test(abi libabigail)
endif()

add_subdirectory(disk_cache)
add_subdirectory(vendor)
add_subdirectory(drivers)
add_subdirectory(arguments)
add_subdirectory(faults)
add_subdirectory(threads)
if(TERN_INSTALL AND TERN_BUILD_BENCH AND NOT TERN_SANITIZE) # which consumers would have to link
  add_subdirectory(package)
endif()
if(TERN_BUILD_BENCH)
  add_subdirectory(bench)
  add_subdirectory(models)
  add_subdirectory(gate)
  add_subdirectory(examples)
endif()
add_subdirectory(fuzz)
