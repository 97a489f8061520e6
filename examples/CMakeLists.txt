add_executable(example-rope rope.c)
target_link_libraries(example-rope PRIVATE tern::tern)
