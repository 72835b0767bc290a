# The tests also compile these two lists against doubles of the platform layer.
file(GLOB core CONFIGURE_DEPENDS base/*.c future/*.c core/*.c features/*.c)
file(GLOB platform CONFIGURE_DEPENDS platform/*.c)
set(CREW_CORE_SOURCES ${core} PARENT_SCOPE)
set(CREW_PLATFORM_SOURCES ${platform} PARENT_SCOPE)

add_library(crew ${core} ${platform})
add_library(crew::crew ALIAS crew)
target_include_directories(crew PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                PRIVATE .)
target_compile_definitions(crew PRIVATE _GNU_SOURCE
                                        $<$<BOOL:${CREW_POSIX_ONLY}>:CREW_POSIX_ONLY>)
target_compile_features(crew PRIVATE c_std_11)
target_link_libraries(crew PUBLIC Threads::Threads)
set_target_properties(crew PROPERTIES
  C_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON
  DEFINE_SYMBOL CREW_BUILDING_SHARED
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR})

if(WIN32)
  target_link_libraries(crew PRIVATE ws2_32)
  target_link_options(crew PRIVATE -static-libgcc) # one DLL fewer to ship
endif()

if(BUILD_SHARED_LIBS AND NOT APPLE AND NOT WIN32)
  set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/crew.map)
  target_link_options(crew PRIVATE LINKER:--version-script=${symbols} LINKER:-Bsymbolic-functions)
  set_target_properties(crew PROPERTIES LINK_DEPENDS ${symbols})
endif()
