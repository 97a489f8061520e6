file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tern_reference STATIC ${sources})
target_include_directories(tern_reference PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/api/include)
# The plain implementation must round after every operation.
target_compile_options(tern_reference PRIVATE -ffp-contract=off)
# Its loops are long, and only this level splits them by pass and vectorises them.
set_source_files_properties(attention/attention.c
                            PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
target_link_libraries(tern_reference PUBLIC m)
