# Options and flags for when crew is the project being built. A parent project sees none of this.
option(BUILD_SHARED_LIBS "Build a shared library instead of a static one" OFF)
option(BUILD_TESTING "Build the tests, which need Check" OFF)
option(CREW_BENCH "Build the benchmark, which needs a C++ compiler" OFF)
option(CREW_WERROR "Treat warnings as errors" OFF)
set(CREW_SANITIZE "" CACHE STRING "The value of -fsanitize=, such as thread")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(
  -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wcast-qual -Wundef -Wformat=2 -Wvla
  "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
  $<$<BOOL:${CREW_WERROR}>:-Werror>)

if(CREW_SANITIZE)
  add_compile_options(-fsanitize=${CREW_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CREW_SANITIZE})
endif()

find_package(PkgConfig QUIET)
