# A user's project. With TERN_URL it fetches Tern, and otherwise it finds an installed one.
cmake_minimum_required(VERSION 3.18)
project(consumer C)

if(TERN_URL)
  include(FetchContent)
  FetchContent_Declare(tern GIT_REPOSITORY ${TERN_URL} GIT_TAG main)
  FetchContent_MakeAvailable(tern)
else()
  find_package(tern ${WANTED_VERSION} REQUIRED)
  add_executable(rope-static rope.c)
  target_link_libraries(rope-static PRIVATE tern::static)
endif()

add_executable(rope rope.c)
target_link_libraries(rope PRIVATE tern::tern)
