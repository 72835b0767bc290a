function(add_script_test script program)
  add_test(NAME example_${script} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh ${program})
  set_tests_properties(example_${script} PROPERTIES LABELS examples TIMEOUT 180 COST 10)
endfunction()

# ctest lists a skipped test at the end of its run, so a missing library does not go unseen.
function(add_skipped_test name)
  add_test(NAME example_${name} COMMAND ${CMAKE_COMMAND} -E echo "The example is not built")
  set_tests_properties(example_${name} PROPERTIES LABELS examples SKIP_REGULAR_EXPRESSION "not built")
endfunction()

# A script's name begins with that of the example that it tests.
foreach(script hello quicksort walk pgzip checksum each_lines each_ending
               server_http server_limits server_operating server_shutdown)
  string(REGEX REPLACE "_.*" "" example ${script})
  if(TARGET ${example})
    add_script_test(${script} $<TARGET_FILE:${example}>)
  else()
    add_skipped_test(${script})
  endif()
endforeach()
add_script_test(configure ${CMAKE_COMMAND})
# A machine that has Ninja may have no make, which is what CMake would choose.
set_tests_properties(example_configure PROPERTIES ENVIRONMENT "CMAKE_GENERATOR=${CMAKE_GENERATOR}")

if(TARGET pgzip)
  add_check_program(example_pgzip_trace pgzip_trace.c)
  target_sources(test_example_pgzip_trace PRIVATE ${PROJECT_SOURCE_DIR}/examples/pgzip/trace.c)
  target_include_directories(test_example_pgzip_trace PRIVATE ${PROJECT_SOURCE_DIR}/examples/pgzip
                                                              ${jansson_include_dir})
  target_link_libraries(test_example_pgzip_trace PRIVATE crew ${jansson_library})
  set_tests_properties(example_pgzip_trace PROPERTIES LABELS examples)
else()
  add_skipped_test(pgzip_trace)
endif()
