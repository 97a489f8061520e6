# It doesn't link the library, so that a test can run the models on a build of its own.
file(GLOB model_sources CONFIGURE_DEPENDS *.c files/*.c)
add_library(tern_models STATIC ${model_sources})
set_target_properties(tern_models PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(tern_models PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/api/include)
target_include_directories(tern_models SYSTEM PUBLIC ${JANSSON_INCLUDE_DIR})
target_link_libraries(tern_models PUBLIC ${JANSSON_LIBRARY} m)

file(GLOB tool_sources CONFIGURE_DEPENDS tool/*.c)
add_executable(tern-lm ${tool_sources})
target_link_libraries(tern-lm PRIVATE tern_models tern)
set_target_properties(tern-lm PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
