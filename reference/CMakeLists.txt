file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tern_reference STATIC ${sources})
target_include_directories(tern_reference PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/api/include)
# The plain implementation must round after every operation.
target_compile_options(tern_reference PRIVATE -ffp-contract=off)
target_link_libraries(tern_reference PUBLIC m)
