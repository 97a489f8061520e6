# The suite and `tern-bench check` share these. Whoever links them defines fail_case.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c ../support/*.c)
add_library(tern_case_families STATIC ${sources})
target_link_libraries(tern_case_families PUBLIC tern_reference)
