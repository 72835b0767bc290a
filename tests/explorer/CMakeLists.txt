# The explorer answers the compiler's -fsanitize=thread calls itself, so no sanitizer can join it.
if(CREW_SANITIZE)
  return()
endif()

file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*.c)
add_library(explored OBJECT ${CREW_CORE_SOURCES} ${scenarios})
target_include_directories(explored PUBLIC
  double ${PROJECT_SOURCE_DIR}/lib/platform ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(explored PRIVATE CREW_VERSION="${PROJECT_VERSION}")
# A fortified longjmp refuses to change stacks. Fixed addresses are what addr2line reads.
target_compile_options(explored PRIVATE -fsanitize=thread
                                PUBLIC -g -fno-pie -U_FORTIFY_SOURCE)

add_executable(explorer
  main.c hooks.c memory.c report.c scheduler.c search.c double/os.c double/sync.c)
target_link_libraries(explorer PRIVATE explored)
target_link_options(explorer PRIVATE -no-pie)

# An exhaustive search with both spinning and injections would take longer than all the rest.
set(parts 3)
foreach(part RANGE 1 ${parts})
  set(command explorer --part ${part} --of ${parts})
  add_test(NAME explorer_sleep_${part} COMMAND ${command} */sleep)
  add_test(NAME explorer_spin_${part} COMMAND ${command} --injections 0 */spin)
  set_tests_properties(explorer_sleep_${part} explorer_spin_${part}
                       PROPERTIES LABELS explorer COST 100) # starts first
endforeach()
