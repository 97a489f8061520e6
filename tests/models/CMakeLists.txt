set(TERN_TRANSFORMERS_PYTHON "" CACHE FILEPATH
    "A Python with torch, transformers and pytest, for the full tests of tern-lm")

set(cache TERN_CACHE_DIR=${TERN_TEST_CACHE})

# Runs test_NAME.py with PYTHON, or says that NEEDED is missing if that is empty. Further
# arguments join its environment.
function(add_model_test name python needed)
  if(NOT python)
    add_missing_test(models/${name} "${needed}")
    return()
  endif()
  add_test(NAME models/${name} COMMAND ${python} -B -m pytest -q -p no:cacheprovider
                                       ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set(environment TERN_LM=$<TARGET_FILE:tern-lm> ${cache} ${ARGN})
  set_tests_properties(models/${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 3600)
endfunction()

# Debian's Python may not be the first on the path.
set(python_with_pytest "")
foreach(python /usr/bin/python3 python3)
  execute_process(COMMAND ${python} -c "import pytest" RESULT_VARIABLE is_lacking
                  OUTPUT_QUIET ERROR_QUIET)
  if(NOT is_lacking)
    set(python_with_pytest ${python})
  endif()
endforeach()

foreach(name tool tokens loading saving generation quantized resume dropout)
  add_model_test(${name} "${python_with_pytest}" "Python with pytest")
endforeach()
add_model_test(packs "${python_with_pytest}" "Python with pytest"
               TERN_FAKE_CUDA=$<TARGET_FILE_DIR:fake_cuda>)
foreach(name transformers pretrained)
  add_model_test(${name} "${TERN_TRANSFORMERS_PYTHON}" "a Python with transformers")
  set_tests_properties(models/${name} PROPERTIES LABELS full)
endforeach()

add_executable(tern-nccl-test nccl_test.c ${PROJECT_SOURCE_DIR}/models/parallel/nccl.c)
target_link_libraries(tern-nccl-test PRIVATE tern_models tern ${CMOCKA_LIBRARY} ${CMAKE_DL_LIBS})
foreach(backend cuda hip)
  add_test(NAME models/nccl/${backend} COMMAND tern-nccl-test)
  set_tests_properties(models/nccl/${backend} PROPERTIES SKIP_RETURN_CODE 77
                       ENVIRONMENT "TERN_BACKEND=${backend};${cache}")
endforeach()

# NCCL is no part of CUDA's toolkit, so even TERN_REQUIRE_ALL does without its header.
find_path(TERN_NCCL_INCLUDE_DIR nccl.h HINTS ${TERN_CUDA_INCLUDE_DIR})
if(TERN_NCCL_INCLUDE_DIR AND TERN_CUDA_INCLUDE_DIR)
  add_test(NAME vendor/nccl
           COMMAND ${CMAKE_C_COMPILER} -std=c11 -fsyntax-only -I${PROJECT_SOURCE_DIR}
                   -isystem ${TERN_NCCL_INCLUDE_DIR} -isystem ${TERN_CUDA_INCLUDE_DIR}
                   ${CMAKE_CURRENT_SOURCE_DIR}/nccl_header.c)
endif()

if(NOT TERN_MPI)
  return()
endif()
find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_C_FOUND OR NOT MPIEXEC_EXECUTABLE)
  add_missing_test(models/parallel "Open MPI")
  return()
endif()

add_executable(tern-lm-without-mpi ${PROJECT_SOURCE_DIR}/models/parallel/no_mpi.c)
target_link_libraries(tern-lm-without-mpi PRIVATE tern_lm_tool)

add_library(rccl_double SHARED rccl_double.c)
set_target_properties(rccl_double PROPERTIES OUTPUT_NAME rccl SOVERSION 1)
target_include_directories(rccl_double PRIVATE ${PROJECT_SOURCE_DIR}/api/include)
target_link_libraries(rccl_double PRIVATE hip_double_amdhip64 MPI::MPI_C)
add_dependencies(rccl_double hip_double)

add_model_test(parallel "${python_with_pytest}" "Python with pytest"
               TERN_MPIRUN=${MPIEXEC_EXECUTABLE}
               TERN_LM_WITHOUT_MPI=$<TARGET_FILE:tern-lm-without-mpi>
               TERN_HIP_DOUBLE=${TERN_HIP_DOUBLE_DIR}
               TERN_RCCL_DOUBLE=$<TARGET_FILE_DIR:rccl_double>)
add_test(NAME models/nccl/double COMMAND tern-nccl-test)
set_tests_properties(models/nccl/double PROPERTIES ENVIRONMENT
  "TERN_BACKEND=hip:1;TERN_HIP_PATH=${TERN_HIP_DOUBLE_DIR};LD_LIBRARY_PATH=$<TARGET_FILE_DIR:rccl_double>;${cache}")
