file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(tern-arguments ${sources} ../gate/recorder.c)
target_link_libraries(tern-arguments PRIVATE tern_objects tern_cases)
target_link_options(tern-arguments PRIVATE LINKER:--wrap=test_check) # to be handed the cases' calls
target_compile_definitions(tern-arguments PRIVATE HEADERS="${PROJECT_SOURCE_DIR}/api/include/tern")
set_target_properties(tern-arguments PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME arguments COMMAND tern-arguments)
set_tests_properties(arguments PROPERTIES TIMEOUT 1200)
