# Install rules, the CMake package and crew.pc. Programs need the component crew_runtime to run, and
# crew_development to be built.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME crew_development)
install(TARGETS crew EXPORT crew-targets
        LIBRARY COMPONENT crew_runtime NAMELINK_COMPONENT crew_development
        RUNTIME COMPONENT crew_runtime
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/crew TYPE INCLUDE)
install(FILES CHANGELOG.md LICENSE TYPE DOC)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/crew)
install(EXPORT crew-targets NAMESPACE crew:: DESTINATION ${package_dir})
write_basic_package_version_file(crew-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/crew-config.cmake ${PROJECT_BINARY_DIR}/crew-config-version.cmake
        DESTINATION ${package_dir})

if(WIN32)
  set(system_libraries " -lws2_32")
endif()
configure_file(cmake/write-pc.cmake.in write-pc.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/write-pc.cmake)
install(FILES ${PROJECT_BINARY_DIR}/crew.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL AND NOT WIN32)
  include(cmake/Debian.cmake)
endif()
