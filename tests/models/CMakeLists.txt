set(TERN_TRANSFORMERS_PYTHON "" CACHE FILEPATH
    "A Python with torch, transformers and pytest, for the full tests of tern-lm")

# Runs test_NAME.py with PYTHON, or says that NEEDED is missing if that is empty.
function(add_model_test name python needed)
  if(NOT python)
    add_missing_test(models/${name} "${needed}")
    return()
  endif()
  add_test(NAME models/${name} COMMAND ${python} -B -m pytest -q -p no:cacheprovider
                                       ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set(environment TERN_LM=$<TARGET_FILE:tern-lm> TERN_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache)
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

foreach(name tool checkpoints dropout)
  add_model_test(${name} "${python_with_pytest}" "Python with pytest")
endforeach()
foreach(name transformers pretrained)
  add_model_test(${name} "${TERN_TRANSFORMERS_PYTHON}" "a Python with transformers")
  set_tests_properties(models/${name} PROPERTIES LABELS full)
endforeach()
