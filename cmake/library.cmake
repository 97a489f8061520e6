# libtern, shared and static, and tern_objects, through which tests reach its insides.
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS kernels/*.h kernels/*.tk)
set(embedded ${PROJECT_BINARY_DIR}/embedded_kernels.c)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/kernels -DOUTPUT=${embedded}
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${kernel_files} cmake/embed.cmake
  COMMENT "Embedding the kernels")
add_custom_target(tern_embedded DEPENDS ${embedded}) # or two targets would race to write it

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS api/*.c backends/*.c)
set(inner_includes ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/api/include ${PROJECT_SOURCE_DIR}/kernels)
set(system_libraries pthread ${CMAKE_DL_LIBS} m)

function(compile_library target kind)
  add_library(${target} ${kind} ${library_sources} ${embedded})
  add_dependencies(${target} tern_embedded)
  target_include_directories(${target} PRIVATE ${inner_includes})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition
                         $<$<CONFIG:RelWithDebInfo>:-O3>)
endfunction()

compile_library(tern_objects OBJECT)
target_include_directories(tern_objects INTERFACE ${inner_includes})
target_link_libraries(tern_objects PUBLIC ${system_libraries})

add_library(tern SHARED)
target_link_libraries(tern PRIVATE tern_objects)
target_link_options(tern PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(tern PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# Compiled anew, since objects for link-time optimisation suit only one version of one compiler.
compile_library(tern_static STATIC)
target_link_libraries(tern_static PUBLIC ${system_libraries})
set_target_properties(tern_static PROPERTIES OUTPUT_NAME tern EXPORT_NAME static
                                             INTERPROCEDURAL_OPTIMIZATION OFF)
# clang-tidy misreads va_list in a file that it meets twice.
set_target_properties(tern_static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(tern::tern ALIAS tern)
add_library(tern::static ALIAS tern_static)
foreach(target tern tern_static)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api/include>)
endforeach()
if(NOT TERN_INSTALL) # then each is built only if something links it
  set_target_properties(tern tern_objects tern_static PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

# A call's checks are many small functions, and inlining them takes a fifth off its cost.
if(NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION AND NOT TERN_SANITIZE)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT has_lto LANGUAGES C)
  if(has_lto)
    set_target_properties(tern tern_objects PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
    target_link_options(tern_objects INTERFACE ${CMAKE_C_COMPILE_OPTIONS_IPO})
  endif()
endif()
