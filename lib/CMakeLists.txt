# The tests also compile these two lists against doubles of the platform layer.
set(core
    allocator.c batch.c cancel.c combine.c deadlock.c engine.c for.c frame.c future.c heap.c idle.c
    job.c join.c loop.c map.c notice.c pool.c promise.c queue.c records.c recycle.c room.c
    schedule.c stats.c stream.c submit.c then.c values.c waiter.c worker.c)
set(platform cgroup.c clock.c cpu_count.c fork.c memory.c notifier.c sync.c thread.c)
list(TRANSFORM core PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(TRANSFORM platform PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/platform/)
set(CREW_CORE_SOURCES ${core} PARENT_SCOPE)
set(CREW_PLATFORM_SOURCES ${platform} PARENT_SCOPE)

add_library(crew ${core} ${platform})
add_library(crew::crew ALIAS crew)
target_include_directories(crew PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                PRIVATE platform)
target_compile_definitions(crew PRIVATE _GNU_SOURCE CREW_VERSION="${PROJECT_VERSION}"
                                        $<$<BOOL:${CREW_POSIX_ONLY}>:CREW_POSIX_ONLY>)
target_compile_features(crew PUBLIC c_std_11)
target_link_libraries(crew PUBLIC Threads::Threads)
set_target_properties(crew PROPERTIES
  C_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON
  DEFINE_SYMBOL CREW_BUILDING_SHARED
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR})

if(BUILD_SHARED_LIBS AND NOT APPLE)
  set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/crew.map)
  target_link_options(crew PRIVATE LINKER:--version-script=${symbols} LINKER:-Bsymbolic-functions)
  set_target_properties(crew PROPERTIES LINK_DEPENDS ${symbols})
endif()
