enable_language(CXX)

add_library(bench_headers INTERFACE)
target_include_directories(bench_headers INTERFACE . ${CMAKE_CURRENT_BINARY_DIR})

add_library(bench_support STATIC ledger.c support.c)
target_link_libraries(bench_support PUBLIC bench_headers Threads::Threads m)

add_executable(crew-bench
  charts.c labels.c machine.c main.c markdown.c measure.c options.c plan.c roster.c sheets.c
  stand_ins.c tables.c verdicts.c workloads/backlog.c workloads/batches.c workloads/lambdas.c
  workloads/leaves.c workloads/paced.c workloads/queues.c workloads/recursion.c workloads/rounds.c
  workloads/table.c workloads/throughput.c)
target_link_libraries(crew-bench PRIVATE bench_support crew::crew)

# Builds pools/<file> if `library` is a target, and otherwise records which package it needs.
function(add_pool file role library version package)
  cmake_path(GET file STEM name)
  if(TARGET ${library})
    add_library(bench_pool_${name} OBJECT pools/${file})
    target_link_libraries(bench_pool_${name} PUBLIC bench_support ${library})
    target_link_libraries(crew-bench PRIVATE bench_pool_${name})
    set(found_pools "${found_pools} X(${name}, ${role}, \"${version}\")" PARENT_SCOPE)
  else()
    message(STATUS "Benchmark: skipping ${name}, which needs ${package}")
    set(missing_pools "${missing_pools} X(${name}, \"${package}\")" PARENT_SCOPE)
  endif()
endfunction()

# For a library that states no version of its own.
function(debian_version variable package)
  execute_process(COMMAND dpkg-query --show "--showformat=\${Version}" ${package}
                  OUTPUT_VARIABLE version ERROR_QUIET)
  if(NOT version)
    set(version "version unknown")
  endif()
  set(${variable} ${version} PARENT_SCOPE)
endfunction()

if(PkgConfig_FOUND)
  pkg_check_modules(ck QUIET IMPORTED_TARGET ck)
  pkg_check_modules(glib QUIET IMPORTED_TARGET glib-2.0)
  pkg_check_modules(uv QUIET IMPORTED_TARGET libuv)
  pkg_check_modules(tbb QUIET IMPORTED_TARGET tbb)
  pkg_check_modules(apr QUIET IMPORTED_TARGET apr-util-1 apr-1)
endif()
find_package(Boost QUIET CONFIG)
find_package(OpenMP QUIET COMPONENTS C)

# Debian ships C-Thread-Pool as source.
find_path(THPOOL_INCLUDE_DIR thpool.h PATH_SUFFIXES cthreadpool)
find_file(THPOOL_SOURCE thpool.c PATH_SUFFIXES share/cthreadpool)
if(THPOOL_INCLUDE_DIR AND THPOOL_SOURCE)
  add_library(bench_thpool STATIC ${THPOOL_SOURCE})
  target_include_directories(bench_thpool SYSTEM PUBLIC ${THPOOL_INCLUDE_DIR})
  set_target_properties(bench_thpool PROPERTIES COMPILE_OPTIONS -w EXPORT_COMPILE_COMMANDS OFF)
  debian_version(thpool_version cthreadpool-dev)
endif()

find_path(PTHREADPOOL_INCLUDE_DIR pthreadpool.h)
find_library(PTHREADPOOL_LIBRARY pthreadpool)
if(PTHREADPOOL_INCLUDE_DIR AND PTHREADPOOL_LIBRARY)
  add_library(bench_pthreadpool INTERFACE IMPORTED)
  target_include_directories(bench_pthreadpool INTERFACE ${PTHREADPOOL_INCLUDE_DIR})
  target_link_libraries(bench_pthreadpool INTERFACE ${PTHREADPOOL_LIBRARY})
  debian_version(pthreadpool_version libpthreadpool-dev)
endif()

include(pools/rayon/rayon.cmake)

include(crews.cmake)
add_pool(crew_cpp.cpp VARIANT crew::crew "${PROJECT_VERSION}, through crew.hpp" "")
add_pool(ck_ring.c REFERENCE PkgConfig::ck "ours, on ConcurrencyKit ${ck_VERSION}" libck-dev)
add_pool(textbook.c REFERENCE Threads::Threads "ours, with one mutex" "")
add_pool(glib.c PEER PkgConfig::glib "${glib_VERSION}" libglib2.0-dev)
add_pool(libuv.c PEER PkgConfig::uv "${uv_VERSION}" libuv1-dev)
add_pool(tbb.cpp PEER PkgConfig::tbb "${tbb_VERSION}" libtbb-dev)
add_pool(asio.cpp PEER Boost::headers "Boost ${Boost_VERSION}" libboost-dev)
add_pool(cthreadpool.c PEER bench_thpool "${thpool_version}" cthreadpool-dev)
add_pool(apr.c PEER PkgConfig::apr "apr-util ${apr_apr-util-1_VERSION}" libaprutil1-dev)
add_pool(pthreadpool.c PEER bench_pthreadpool "${pthreadpool_version}" libpthreadpool-dev)
add_pool(openmp.c PEER OpenMP::OpenMP_C "${OpenMP_C_VERSION}, the compiler's runtime" libomp-dev)
add_pool(rayon.c PEER bench_rayon "${rayon_version}" "cargo and librust-rayon-dev")
add_pool(std_async.cpp PEER Threads::Threads "the compiler's C++ library" "")
configure_file(pool_list.h.in pool_list.h @ONLY)

# The library once more, with locks/timed_sync.h read before each of its files.
add_library(bench_timed_crew OBJECT ${CREW_CORE_SOURCES} ${CREW_PLATFORM_SOURCES})
target_include_directories(bench_timed_crew
  PUBLIC ${PROJECT_SOURCE_DIR}/include
  PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_compile_definitions(bench_timed_crew PRIVATE $<TARGET_PROPERTY:crew,COMPILE_DEFINITIONS>)
target_compile_options(bench_timed_crew PRIVATE
  "SHELL:-include \"${CMAKE_CURRENT_SOURCE_DIR}/locks/timed_sync.h\"")
set_target_properties(bench_timed_crew PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(crew-lock-times locks/counts.c locks/holds.c locks/main.c)
target_link_libraries(crew-lock-times PRIVATE bench_timed_crew bench_support)

# bench/instructions builds these itself, against any commit. Here they get the warnings and lint.
add_library(bench_paths OBJECT paths/lambdas.cpp paths/main.c)
target_link_libraries(bench_paths PRIVATE bench_headers crew::crew)
