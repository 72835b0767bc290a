file(GLOB property_sources CONFIGURE_DEPENDS property/*.c)
add_executable(property ${property_sources})
target_link_libraries(property PRIVATE crew)
add_test(NAME property COMMAND property)
add_test(NAME soak COMMAND property --seconds 3)
# AddressSanitizer holds on to 256 MiB of freed memory, which would read as growth. So would the
# megabytes of stand-in stack that its newer versions slowly touch for each thread.
set_tests_properties(soak PROPERTIES
  ENVIRONMENT ASAN_OPTIONS=quarantine_size_mb=1:max_uar_stack_size_log=16)

# lib/ compiled again, with none of its symbols exported.
function(add_private_crew name)
  add_library(${name} STATIC ${CREW_CORE_SOURCES} ${CREW_PLATFORM_SOURCES})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/include
                                     PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_compile_definitions(${name} PRIVATE $<TARGET_PROPERTY:crew,COMPILE_DEFINITIONS>)
  target_link_libraries(${name} PUBLIC Threads::Threads)
  set_target_properties(${name} PROPERTIES
    C_VISIBILITY_PRESET hidden
    POSITION_INDEPENDENT_CODE ON
    EXPORT_COMPILE_COMMANDS OFF)
endfunction()

add_private_crew(crew_faulty)
foreach(call malloc aligned_alloc free mmap munmap eventfd pipe2 close pthread_atfork pthread_create pthread_join
             pthread_mutex_init pthread_mutex_destroy pthread_cond_init pthread_cond_destroy
             pthread_attr_init pthread_attr_destroy pthread_condattr_init pthread_condattr_destroy)
  target_compile_definitions(crew_faulty PRIVATE ${call}=faulty_${call})
endforeach()
add_library(stress_tour OBJECT faults.c tour.c)
target_link_libraries(stress_tour PUBLIC crew_faulty test_support)
foreach(name exhaustion exhaustion_control exhaustion_services)
  add_check_program(${name} ${name}.c)
  target_link_libraries(test_${name} PRIVATE stress_tour)
endforeach()

foreach(name interruptions nesting)
  add_check_program(${name} ${name}.c)
  target_link_libraries(test_${name} PRIVATE crew)
endforeach()

# The plugin holds its own copy of crew, which dlclose then unloads.
add_library(stress_plugin MODULE plugin.c)
if(BUILD_SHARED_LIBS)
  add_private_crew(crew_embedded)
  target_link_libraries(stress_plugin PRIVATE crew_embedded)
else()
  target_link_libraries(stress_plugin PRIVATE crew)
endif()
add_check_program(process_life process_life.c)
add_dependencies(test_process_life stress_plugin)
target_compile_definitions(test_process_life PRIVATE PLUGIN_PATH="$<TARGET_FILE:stress_plugin>")
target_link_libraries(test_process_life PRIVATE crew ${CMAKE_DL_LIBS})

set_tests_properties(property soak exhaustion exhaustion_control exhaustion_services
                     interruptions nesting process_life
                     PROPERTIES LABELS stress)
set_tests_properties(exhaustion PROPERTIES COST 50) # the longest under a sanitizer
