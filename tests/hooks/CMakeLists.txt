# examples/hooks and examples/mpi against the real libraries, which tests/checks/hooks installs.
option(CREW_TEST_HOOKS "Test the examples that need other libraries: see docs/hooks.md" OFF)
if(NOT CREW_TEST_HOOKS)
  return()
endif()
enable_language(CXX)
# Optimising Eigen and Asio, or describing them for a debugger, would take most of the check's time.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-O0;-g0>")

set(examples ${PROJECT_SOURCE_DIR}/examples)
pkg_check_modules(eigen REQUIRED IMPORTED_TARGET eigen3)
pkg_check_modules(ffmpeg REQUIRED IMPORTED_TARGET libavcodec libavutil)
pkg_check_modules(fftw REQUIRED IMPORTED_TARGET fftw3)
pkg_check_modules(glib REQUIRED IMPORTED_TARGET glib-2.0)
pkg_check_modules(jxl REQUIRED IMPORTED_TARGET libjxl libjxl_threads)
pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)
pkg_check_modules(openexr REQUIRED IMPORTED_TARGET OpenEXR)
pkg_check_modules(mpi REQUIRED IMPORTED_TARGET mpich libcrypto)
# Debian has OpenCV's pkg-config file only in the package of all its modules.
find_path(opencv_headers opencv2/core.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_path(opencv_config opencv2/cvconfig.h PATH_SUFFIXES opencv4 REQUIRED)

add_custom_target(hooks)

# add_hook_test(NAME SOURCE... [LINK LIBRARY...])
function(add_hook_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" LINK)
  add_check_program(hook_${name} "${test_UNPARSED_ARGUMENTS}")
  target_include_directories(test_hook_${name} PRIVATE ${examples}/hooks)
  target_link_libraries(test_hook_${name} PRIVATE crew ${test_LINK})
  set_tests_properties(hook_${name} PROPERTIES LABELS hooks)
  add_dependencies(hooks test_hook_${name})
endfunction()

foreach(library ffmpeg fftw jxl openblas)
  add_hook_test(${library} scenes.c ${library}.c ${examples}/hooks/${library}.c
                LINK PkgConfig::${library})
endforeach()
target_link_libraries(test_hook_fftw PRIVATE fftw3_threads)

foreach(library glib libuv)
  add_hook_test(${library} loop_scenes.c ${library}.c ${examples}/hooks/${library}.c
                LINK PkgConfig::${library})
endforeach()

add_hook_test(asio asio.cpp)
add_hook_test(eigen scenes.c eigen.cpp LINK PkgConfig::eigen)
add_hook_test(openexr scenes.c openexr.cpp ${examples}/hooks/openexr.cpp LINK PkgConfig::openexr)
add_hook_test(opencv scenes.c opencv.cpp ${examples}/hooks/opencv.cpp LINK opencv_core)
target_include_directories(test_hook_opencv SYSTEM PRIVATE ${opencv_headers} ${opencv_config})

add_executable(mpi_checksum ${examples}/mpi/mpi_checksum.c)
target_compile_definitions(mpi_checksum PRIVATE _FILE_OFFSET_BITS=64)
target_link_libraries(mpi_checksum PRIVATE crew PkgConfig::mpi)
add_test(NAME example_mpi_checksum
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mpi_checksum.sh $<TARGET_FILE:mpi_checksum>)
set_tests_properties(example_mpi_checksum PROPERTIES LABELS hooks TIMEOUT 180)
add_dependencies(hooks mpi_checksum)
