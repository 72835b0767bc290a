# The Debian packages, made by cpack: libcrew1 with the shared library, and libcrew-dev.
set(CPACK_PACKAGE_CONTACT "The crew authors <crew@example.org>" CACHE STRING
    "The Debian packages' maintainer. The default address is a placeholder")
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SOURCE crew)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "worker pool with futures, back-pressure and a clean shutdown")

# Debian requires a changelog and a copyright file in each package. Its changelog has a fixed
# format, so the release notes go in NEWS.gz.
string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
set(documents ${PROJECT_BINARY_DIR}/debian)
file(WRITE ${documents}/changelog "crew (${PROJECT_VERSION}) unstable; urgency=medium\n\n"
     "  * Release ${PROJECT_VERSION}. NEWS.gz has the changes and the upgrade steps.\n\n"
     " -- ${CPACK_PACKAGE_CONTACT}  ${now}\n")
configure_file(CHANGELOG.md ${documents}/NEWS COPYONLY)
foreach(document changelog NEWS)
  file(ARCHIVE_CREATE OUTPUT ${documents}/${document}.gz PATHS ${documents}/${document}
       FORMAT raw COMPRESSION GZip COMPRESSION_LEVEL 9)
endforeach()
configure_file(LICENSE ${documents}/copyright COPYONLY)

macro(add_debian_package component name section contents)
  string(TOUPPER CPACK_DEBIAN_${component} settings)
  list(APPEND CPACK_COMPONENTS_ALL ${component})
  set(${settings}_PACKAGE_NAME ${name})
  set(${settings}_PACKAGE_SECTION ${section})
  set(${settings}_DESCRIPTION "crew runs jobs on a fixed set of POSIX threads.\n${contents}")
  install(FILES ${documents}/changelog.gz ${documents}/NEWS.gz ${documents}/copyright
          DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/${name}
          COMPONENT ${component} EXCLUDE_FROM_ALL)
endmacro()

add_debian_package(crew_development libcrew-dev libdevel
                   "This package has the headers, and the CMake and pkg-config files.")

if(BUILD_SHARED_LIBS)
  set(runtime libcrew${PROJECT_VERSION_MAJOR})
  add_debian_package(crew_runtime ${runtime} libs "This package has the shared library.")
  set(CPACK_DEBIAN_CREW_DEVELOPMENT_PACKAGE_DEPENDS "${runtime} (= ${PROJECT_VERSION})")

  # Release 1.0 had the shared library in libcrew-dev.
  set(CPACK_DEBIAN_CREW_RUNTIME_PACKAGE_BREAKS "libcrew-dev (<< 1.1.0)")
  set(CPACK_DEBIAN_CREW_RUNTIME_PACKAGE_REPLACES "libcrew-dev (<< 1.1.0)")

  file(WRITE ${documents}/triggers "activate-noawait ldconfig\n")
  set(CPACK_DEBIAN_CREW_RUNTIME_PACKAGE_CONTROL_EXTRA ${documents}/triggers)
endif()

include(CPack)
