# What `cmake --install` and CPack deliver. No file names its prefix, so the whole tree can move.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(DIRECTORY api/include/tern DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS tern tern_static EXPORT tern INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tern)
install(EXPORT tern NAMESPACE tern:: FILE tern-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(tern-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tern-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN system_libraries " -l" system_flags)
configure_file(cmake/tern.pc.in tern.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tern.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TERN_BUILD_BENCH)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(tern-bench tern-lm PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
  install(TARGETS tern-bench tern-lm)
endif()

if(is_top_level)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The Tern project")
  set(CPACK_PACKAGE_FILE_NAME tern-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libs)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # which also has dpkg run ldconfig
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ocl-icd-libopencl1, pocl-opencl-icd")
  include(CPack)
endif()
