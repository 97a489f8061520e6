# The disk cache's files, with no device. It is built from source so that write() can be replaced.
add_executable(disk-cache-test test.c ${PROJECT_SOURCE_DIR}/api/runtime/cache_folder.c
               ${PROJECT_SOURCE_DIR}/api/runtime/disk_cache.c ${PROJECT_SOURCE_DIR}/api/runtime/hash.c
               ${PROJECT_SOURCE_DIR}/backends/report.c)
target_include_directories(disk-cache-test PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(disk-cache-test PRIVATE ${CMOCKA_LIBRARY})
target_link_options(disk-cache-test PRIVATE LINKER:--wrap=write)
# clang-tidy misreads va_list in a file that it meets twice.
set_target_properties(disk-cache-test PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_test(NAME disk_cache COMMAND disk-cache-test)
