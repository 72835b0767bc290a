# Install rules, the CMake package, crew.pc and the Debian package.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/crew)
install(TARGETS crew EXPORT crew-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/crew TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

install(EXPORT crew-targets NAMESPACE crew:: DESTINATION ${package_dir})
write_basic_package_version_file(crew-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/crew-config.cmake ${PROJECT_BINARY_DIR}/crew-config-version.cmake
        DESTINATION ${package_dir})

# Paths in crew.pc are relative to the file itself, so that the installed tree can be moved.
file(RELATIVE_PATH pc_to_includedir
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/crew.pc.in crew.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/crew.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "the crew authors")
  set(CPACK_PACKAGE_DESCRIPTION "The library, its headers, and its CMake and pkg-config files.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_PACKAGE_NAME libcrew-dev)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  include(CPack)
endif()
