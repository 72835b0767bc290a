# crew.hpp is tested where there is a C++ compiler. Nothing else needs one.
include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  message(STATUS "Skipping the tests of crew.hpp: install g++ to build them")
  return()
endif()
enable_language(CXX)
# Optimisation and full debug information would double the time that these tests take to build.
add_compile_options(-O0 -g1)

add_check_program(cpp futures.cpp)
target_sources(test_cpp PRIVATE batches.cpp chains.cpp groups.cpp owners.cpp)

add_check_program(cpp_stop_token stop_token.cpp)
set_target_properties(test_cpp_stop_token PROPERTIES CXX_STANDARD 20)
target_compile_options(test_cpp_stop_token PRIVATE -Wno-missing-field-initializers)

add_check_program(cpp_game_engine game_engine.cpp)
target_compile_options(test_cpp_game_engine PRIVATE -fno-exceptions -fno-rtti)

foreach(name cpp cpp_stop_token cpp_game_engine)
  target_link_libraries(test_${name} PRIVATE crew)
  set_tests_properties(${name} PROPERTIES LABELS cpp)
endforeach()

add_executable(count_lines ${PROJECT_SOURCE_DIR}/examples/cpp/count_lines.cpp)
target_compile_definitions(count_lines PRIVATE _FILE_OFFSET_BITS=64)
target_link_libraries(count_lines PRIVATE crew)
add_test(NAME example_count_lines
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/count_lines.sh $<TARGET_FILE:count_lines>)
set_tests_properties(example_count_lines PROPERTIES LABELS cpp TIMEOUT 60)
