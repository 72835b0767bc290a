if(WIN32)
  add_subdirectory(windows)
  return()
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(check REQUIRED IMPORTED_TARGET check)

add_library(test_support STATIC support/support.c support/runner.c)
target_include_directories(test_support PUBLIC support)
target_link_libraries(test_support PUBLIC PkgConfig::check Threads::Threads)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/include)

# One program and one ctest entry for a file of TESTs. The caller links it to a build of crew.
function(add_check_program name source)
  add_executable(test_${name} ${source})
  target_link_libraries(test_${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

add_subdirectory(unit)
add_subdirectory(stress)
add_subdirectory(explorer)
add_subdirectory(examples)
add_subdirectory(cpp)
add_subdirectory(hooks)
