# crew's own entries: this tree, the same as a shared library, and an earlier commit. The last two
# are built by their own CMakeLists.txt, so that they have the flags that their users get.
include(ExternalProject)

set(CREW_BENCH_AGAINST "" CACHE STRING "A commit, from release 1.1 on, to measure as 'earlier'")

# What only a static crew is measured with.
set(static_parts pools/crew_lambdas.cpp probes/costs.c probes/job_growth.c probes/nesting_growth.c
                 probes/policies.c probes/probes.c probes/thread_growth.c)

# Makes the imported target `name` from the library in `source`. `kind` is STATIC or SHARED.
function(add_other_crew name source kind)
  set(binary ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set(file ${binary}/lib/libcrew${CMAKE_${kind}_LIBRARY_SUFFIX})
  string(COMPARE EQUAL ${kind} SHARED shared)
  ExternalProject_Add(build_${name}
    SOURCE_DIR ${source} BINARY_DIR ${binary}
    CMAKE_ARGS -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE}
               "-DCMAKE_C_FLAGS=${CMAKE_C_FLAGS}" -DBUILD_SHARED_LIBS=${shared}
    BUILD_COMMAND ${CMAKE_COMMAND} --build ${binary} --target crew
    BUILD_ALWAYS ON BUILD_BYPRODUCTS ${file} INSTALL_COMMAND "")
  add_library(${name} ${kind} IMPORTED)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION ${file} INTERFACE_INCLUDE_DIRECTORIES ${source}/include)
  add_dependencies(${name} build_${name})
endfunction()

add_pool(crew.c SUBJECT crew::crew ${PROJECT_VERSION} "")
target_sources(bench_pool_crew PRIVATE ${static_parts})
target_compile_definitions(bench_pool_crew PRIVATE DESCRIBE_THIS_CREW=describe_crew WITH_HELPING)
string(APPEND found_pools " X(crew_helping, HELPING, \"${PROJECT_VERSION}, with callers_help\")")

# The adapter is a shared library too, since the program's own calls go to the static crew.
if(NOT BUILD_SHARED_LIBS)
  add_other_crew(shared_crew ${PROJECT_SOURCE_DIR} SHARED)
  add_library(bench_pool_crew_shared SHARED pools/crew.c)
  target_compile_definitions(bench_pool_crew_shared
    PRIVATE DESCRIBE_THIS_CREW=describe_crew_shared AS_SHARED_LIBRARY)
  target_link_libraries(bench_pool_crew_shared PRIVATE bench_headers shared_crew)
  set_target_properties(bench_pool_crew_shared PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(crew-bench PRIVATE bench_pool_crew_shared)
  string(APPEND found_pools " X(crew_shared, VARIANT, \"${PROJECT_VERSION}, as libcrew.so\")")
endif()

if(CREW_BENCH_AGAINST)
  find_package(Git REQUIRED)
  set(git ${GIT_EXECUTABLE} -C ${PROJECT_SOURCE_DIR})
  execute_process(COMMAND ${git} rev-parse --verify --quiet --short "${CREW_BENCH_AGAINST}^{commit}"
                  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT commit)
    message(FATAL_ERROR "Benchmark: '${CREW_BENCH_AGAINST}' is not a commit of this repository")
  endif()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/source_${commit})
  if(NOT EXISTS ${source})
    execute_process(COMMAND ${git} archive -o ${source}.tar ${commit} COMMAND_ERROR_IS_FATAL ANY)
    file(ARCHIVE_EXTRACT INPUT ${source}.tar DESTINATION ${source})
  endif()
  add_other_crew(crew_${commit} ${source} STATIC)

  add_library(bench_pool_earlier OBJECT pools/crew.c ${static_parts})
  target_compile_definitions(bench_pool_earlier PRIVATE DESCRIBE_THIS_CREW=describe_earlier)
  target_link_libraries(bench_pool_earlier PRIVATE bench_headers crew_${commit})
  set_target_properties(bench_pool_earlier PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

  # objcopy cannot hide a unique symbol, which is what gcc makes of a static in an inline function.
  target_compile_options(bench_pool_earlier PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)

  # Both crews are linked statically, so that neither has an edge. Their names would clash, so this
  # one is joined with its adapter into one object that shows a single name.
  set(parts $<TARGET_OBJECTS:bench_pool_earlier> $<TARGET_FILE:crew_${commit}>)
  add_custom_command(OUTPUT earlier.o
    COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o earlier.o "${parts}"
    COMMAND ${CMAKE_OBJCOPY} --keep-global-symbol=describe_earlier earlier.o
    DEPENDS bench_pool_earlier ${parts} COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(crew-bench PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/earlier.o)
  string(APPEND found_pools " X(earlier, EARLIER, \"crew at ${commit}\")")
endif()
