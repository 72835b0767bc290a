# The explorer answers the compiler's -fsanitize=thread calls itself, so no sanitizer can join it.
if(CREW_SANITIZE)
  return()
endif()

# A fortified longjmp refuses to change stacks. Fixed addresses are what addr2line reads.
add_library(model OBJECT
  main.c hooks.c hunt.c memory.c mutants.c report.c scheduler.c search.c stores.c symbols.c
  double/os.c double/sync.c)
target_compile_options(model PUBLIC -g -fno-pie -U_FORTIFY_SOURCE)
target_link_options(model PUBLIC -no-pie)
target_compile_definitions(model PUBLIC CREW_CHECKED
                                 PRIVATE LIBRARY_DIRECTORY="${PROJECT_SOURCE_DIR}/lib")
target_include_directories(model PUBLIC
  double ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/include)

file(GLOB scenario_sources CONFIGURE_DEPENDS scenarios/*.c)
add_library(scenarios OBJECT ${scenario_sources})
target_compile_options(scenarios PUBLIC -fsanitize=thread)
# A mutant's site is a call stack, so gcc must neither merge like code nor split a function.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  target_compile_options(scenarios INTERFACE
    -fno-crossjumping -fno-tree-tail-merge -fno-ipa-icf -fno-partial-inlining)
endif()
target_link_libraries(scenarios PUBLIC model)

# Links the scenarios to the library whose sources are in that directory.
function(add_explorer name lib)
  string(REPLACE ${PROJECT_SOURCE_DIR}/lib/ ${lib}/ sources "${CREW_CORE_SOURCES}")
  add_executable(${name} ${ARGN} ${sources})
  target_include_directories(${name} PRIVATE double ${lib})
  target_link_libraries(${name} PRIVATE model scenarios)
endfunction()

add_explorer(explorer ${PROJECT_SOURCE_DIR}/lib)

# plant-bugs writes these sources. A dropped call may leave a variable unused, so warnings are off.
add_explorer(explorer-with-bugs ${CMAKE_CURRENT_BINARY_DIR}/lib-with-bugs EXCLUDE_FROM_ALL)
get_target_property(planted_sources explorer-with-bugs SOURCES)
set_source_files_properties(${planted_sources} PROPERTIES GENERATED ON COMPILE_OPTIONS -w)
set_target_properties(explorer-with-bugs PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Each poll is a free switch of threads, so with spinning the same bounds would cost far more.
set(parts 3)
foreach(part RANGE 1 ${parts})
  set(command explorer --part ${part} --of ${parts})
  add_test(NAME explorer_sleep_${part} COMMAND ${command} */sleep)
  add_test(NAME explorer_spin_${part} COMMAND ${command} --preemptions 1 --injections 0 */spin)
  set_tests_properties(explorer_sleep_${part} explorer_spin_${part}
                       PROPERTIES LABELS explorer COST 100) # starts first
endforeach()
