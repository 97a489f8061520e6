# The wheel's one binary: the library and its binding. Python's own symbols are the interpreter's.
find_package(Python 3.9 REQUIRED COMPONENTS Interpreter)
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/api/include/tern/*.h)
add_custom_command(
  OUTPUT tables.c
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tables.py
          ${PROJECT_SOURCE_DIR}/api/include/tern tables.c
  DEPENDS tables.py ${headers}
  COMMENT "Reading the public headers")

add_library(tern_python MODULE allocation.c args.c copying.c eager.c keys.c module.c objects.c
                               streams.c tensors.c ${CMAKE_CURRENT_BINARY_DIR}/tables.c)
target_link_libraries(tern_python PRIVATE tern_objects)
target_link_options(tern_python PRIVATE LINKER:-Bsymbolic-functions)
target_compile_options(tern_python PRIVATE -fno-plt)
set_target_properties(tern_python PROPERTIES C_VISIBILITY_PRESET hidden)
if(has_lto)
  set_target_properties(tern_python PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()
if(SKBUILD)
  install(TARGETS tern_python DESTINATION tern)
endif()
