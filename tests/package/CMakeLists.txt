# Each way to get Tern, tried outside the checkout.
foreach(way find_package pkg_config fetch_content deb tarball)
  add_test(NAME package/${way} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/package.sh ${way}
                                       ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${PROJECT_VERSION})
  set_tests_properties(package/${way} PROPERTIES SKIP_RETURN_CODE 77
                       ENVIRONMENT TERN_CACHE_DIR=${TERN_TEST_CACHE})
endforeach()
# These write the build folder's list of installed files.
set_tests_properties(package/find_package package/pkg_config package/deb package/tarball
                     PROPERTIES RESOURCE_LOCK install)
