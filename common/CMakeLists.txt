# What tern-lm and tern-bench share. libtern uses none of it.
file(GLOB common_sources CONFIGURE_DEPENDS *.c)
add_library(tern_common STATIC ${common_sources})
set_target_properties(tern_common PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(tern_common PUBLIC ${PROJECT_SOURCE_DIR})
