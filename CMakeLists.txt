cmake_minimum_required(VERSION 3.21)
include(cmake/Version.cmake)
project(crew VERSION ${header_version} LANGUAGES C
        DESCRIPTION "A worker pool with futures, back-pressure and a clean shutdown")

if(MSVC)
  message(FATAL_ERROR "crew does not support MSVC. On Windows, use MinGW-w64 with POSIX threads.")
endif()

option(CREW_POSIX_ONLY "Leave out eventfd, affinity, cgroups and thread names" OFF)
option(CREW_CHECKED "Assert the library's locks and invariants, which is slow" OFF)
option(CREW_INSTALL "Add install rules" ${PROJECT_IS_TOP_LEVEL})

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Development.cmake)
endif()

add_subdirectory(lib)
if(CREW_CHECKED)
  target_compile_definitions(crew PRIVATE CREW_CHECKED)
endif()
if(CREW_INSTALL)
  include(cmake/Install.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  if(NOT WIN32) # most of them use POSIX calls of their own
    add_subdirectory(examples)
  endif()
  if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
  endif()
  if(CREW_BENCH)
    add_subdirectory(bench)
  endif()
endif()
