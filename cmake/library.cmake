# libtern, and tern_objects, through which tests reach its insides.
find_package(Threads REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h)
if(NOT XXHASH_INCLUDE_DIR)
  message(FATAL_ERROR "xxhash.h is missing: install libxxhash-dev")
endif()

file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS kernels/*.h kernels/*.tk)
set(embedded ${PROJECT_BINARY_DIR}/embedded_kernels.c)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/kernels -DOUTPUT=${embedded}
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${kernel_files} cmake/embed.cmake
  COMMENT "Embedding the kernels")

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS api/*.c backends/*.c)
add_library(tern_objects OBJECT ${library_sources} ${embedded})
set_target_properties(tern_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_compile_options(tern_objects PRIVATE -fno-semantic-interposition
                       $<$<CONFIG:RelWithDebInfo>:-O3>)
target_include_directories(tern_objects PUBLIC ${PROJECT_SOURCE_DIR} api/include)
target_include_directories(tern_objects SYSTEM PUBLIC ${XXHASH_INCLUDE_DIR})
target_link_libraries(tern_objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)

add_library(tern SHARED)
add_library(tern::tern ALIAS tern)
target_link_libraries(tern PRIVATE tern_objects)
target_link_options(tern PRIVATE LINKER:-Bsymbolic-functions)
target_include_directories(tern PUBLIC api/include)
set_target_properties(tern PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# A call's checks are many small functions, and inlining them takes a fifth off its cost.
if(NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION AND NOT TERN_SANITIZE)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT has_lto LANGUAGES C)
  if(has_lto)
    set_target_properties(tern tern_objects PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
    target_link_options(tern_objects INTERFACE ${CMAKE_C_COMPILE_OPTIONS_IPO})
  endif()
endif()
