# The unit tests and those of crew.hpp, for Windows. tests/checks/windows runs them under Wine.
enable_language(CXX)
find_package(check REQUIRED CONFIG)
set(tests ${PROJECT_SOURCE_DIR}/tests)

# With -I, support/process.h would hide the system's <process.h>. Check declares its messages in
# Microsoft's dialect of printf, which has no %zu.
add_compile_options(-O0 -Wno-format -Wno-format-security "SHELL:-iquote \"${tests}/support\""
                    "SHELL:-include \"${CMAKE_CURRENT_SOURCE_DIR}/posix.h\"")
include_directories(.)
add_library(test_support OBJECT ${tests}/support/support.c posix.c runner.c sleepers.c)
# Check has a clock_gettime that always gives 0, so that of winpthreads must be found first.
target_link_libraries(test_support PUBLIC crew winpthread Check::check ws2_32)
target_link_options(test_support PUBLIC -s $<$<NOT:$<BOOL:${BUILD_SHARED_LIBS}>>:-static>
  LINKER:--undefined=clock_gettime
  LINKER:--wrap=__imp_SleepConditionVariableSRW,--wrap=__imp_WakeAllConditionVariable
  LINKER:--wrap=pthread_cond_wait,--wrap=pthread_cond_broadcast)

function(add_windows_test name)
  add_executable(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

if(BUILD_SHARED_LIBS)
  # sleepers.c cannot see into a DLL. These tests do not need it, and they run crew's waits as they
  # are in a user's program.
  set(sources loop_descriptor.c races.c stretches.c values.c)
  list(TRANSFORM sources PREPEND ${tests}/unit/)
  add_windows_test(cpp ${tests}/cpp/owners.cpp)
else()
  file(GLOB sources CONFIGURE_DEPENDS ${tests}/unit/*.c)
  list(FILTER sources EXCLUDE REGEX "/(fork[a-z_]*|signals|process_limits|cpu_count)\\.c$")
  file(GLOB cpp_sources CONFIGURE_DEPENDS ${tests}/cpp/*.cpp)
  list(FILTER cpp_sources EXCLUDE REGEX "/(game_engine|stop_token)\\.cpp$")
  add_windows_test(cpp ${cpp_sources})
  add_windows_test(cpp_stop_token ${tests}/cpp/stop_token.cpp)
  set_target_properties(test_cpp_stop_token PROPERTIES CXX_STANDARD 20)
  target_compile_options(test_cpp_stop_token PRIVATE -Wno-missing-field-initializers)
  add_windows_test(cpp_game_engine ${tests}/cpp/game_engine.cpp)
  target_compile_options(test_cpp_game_engine PRIVATE -fno-exceptions -fno-rtti)
endif()
foreach(source ${sources} platform.c)
  get_filename_component(name ${source} NAME_WE)
  add_windows_test(${name} ${source})
endforeach()
