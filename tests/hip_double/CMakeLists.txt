# A test double of HIP, hipRTC and comgr. The real backend loads it through TERN_HIP_PATH.
set(TERN_HIP_DOUBLE_DIR ${PROJECT_BINARY_DIR}/tests/hip_double CACHE INTERNAL "")

# Copies the headers that kernels are compiled against to this folder's build, and hashes them.
function(provide_model hash)
  set(all "")
  foreach(header ${ARGN})
    configure_file(${header} ${CMAKE_CURRENT_BINARY_DIR} COPYONLY)
    file(READ ${header} text)
    string(APPEND all "${text}")
  endforeach()
  string(MD5 digest "${all}")
  string(SUBSTRING ${digest} 0 7 digest)
  set(${hash} ${digest} PARENT_SCOPE)
endfunction()

# One of the libraries of the target `double`.
function(add_double double name major)
  set(library ${double}_${name})
  add_library(${library} SHARED ${ARGN})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${major}
                                              C_VISIBILITY_PRESET hidden)
  target_include_directories(${library} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${library} PRIVATE pthread ${CMAKE_DL_LIBS})
  # Sanitizers cannot follow the fibres, and a vendor's library has none either.
  target_compile_options(${library} PRIVATE -fno-sanitize=all)
  target_link_options(${library} PRIVATE -fno-sanitize=all LINKER:-Bsymbolic-functions)
  add_dependencies(${double} ${library})
endfunction()

provide_model(model_hash abi.h common.hpp model.hpp products.hpp export.hpp)
set_source_files_properties(device.c PROPERTIES COMPILE_DEFINITIONS MODEL_HASH=0x${model_hash})

# The CUDA double is built on these too, since HIP mirrors CUDA's driver API.
add_library(double_runtime OBJECT device.c event.c fibres.c graph.c image.c memory.c stream.c work.c)
add_library(double_compiler OBJECT program.c)
add_library(double_base OBJECT base.c)
foreach(part runtime compiler base)
  set_target_properties(double_${part} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(double_${part} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(double_${part} PRIVATE -fno-sanitize=all)
endforeach()
set(double_driver_objects $<TARGET_OBJECTS:double_base> $<TARGET_OBJECTS:double_runtime> CACHE INTERNAL "")
set(double_rtc_objects $<TARGET_OBJECTS:double_base> $<TARGET_OBJECTS:double_compiler> CACHE INTERNAL "")

add_custom_target(hip_double)
add_double(hip_double amdhip64 6 code.c grid.c module.c ${double_driver_objects})
add_double(hip_double hiprtc 6 hiprtc.c ${double_rtc_objects})
add_double(hip_double amd_comgr 2 comgr.c)

add_executable(hip-double-test test.c)
target_link_libraries(hip-double-test PRIVATE hip_double_amdhip64 hip_double_hiprtc ${CMOCKA_LIBRARY})
add_test(NAME hip_double COMMAND hip-double-test)
