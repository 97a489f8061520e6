# A test double of HIP, hipRTC and comgr. The real backend loads it through TERN_HIP_PATH.
set(TERN_HIP_DOUBLE_DIR ${PROJECT_BINARY_DIR}/tests/hip_double CACHE INTERNAL "")

set(model_text "")
foreach(header abi.h model.hpp export.hpp)
  configure_file(${header} ${TERN_HIP_DOUBLE_DIR}/${header} COPYONLY)
  file(READ ${header} text)
  string(APPEND model_text "${text}")
endforeach()
string(MD5 model_hash "${model_text}")
string(SUBSTRING ${model_hash} 0 7 model_hash)
set_source_files_properties(device.c PROPERTIES COMPILE_DEFINITIONS MODEL_HASH=0x${model_hash})

add_custom_target(hip_double)
function(add_double name major)
  add_library(hip_double_${name} SHARED ${ARGN})
  set_target_properties(
    hip_double_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${major} C_VISIBILITY_PRESET hidden
                                  LIBRARY_OUTPUT_DIRECTORY ${TERN_HIP_DOUBLE_DIR})
  target_include_directories(hip_double_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(hip_double_${name} PRIVATE pthread ${CMAKE_DL_LIBS})
  # Sanitizers cannot follow the fibres, and a vendor's library has none either.
  target_compile_options(hip_double_${name} PRIVATE -fno-sanitize=all)
  target_link_options(hip_double_${name} PRIVATE -fno-sanitize=all LINKER:-Bsymbolic-functions)
  add_dependencies(hip_double hip_double_${name})
endfunction()

add_double(amdhip64 6 base.c device.c event.c graph.c grid.c memory.c module.c stream.c work.c)
add_double(hiprtc 6 base.c hiprtc.c)
add_double(amd_comgr 2 comgr.c)

add_executable(hip-double-test test.c)
target_link_libraries(hip-double-test PRIVATE hip_double_amdhip64 hip_double_hiprtc ${CMOCKA_LIBRARY})
add_test(NAME hip_double COMMAND hip-double-test)
