find_example_dependency(llhttp llhttp.h llhttp "libllhttp-dev (node-llhttp on Debian 12)")

# Debian 12 ships llhttp 8, as C sources. Only its strict mode refuses all that RFC 9112 forbids in
# header names and chunks. llhttp 9 is always strict.
find_path(llhttp_include_dir llhttp.h PATHS /usr/share/include/llhttp)
find_path(llhttp_source_dir llhttp.c PATHS /usr/share/llhttp)
mark_as_advanced(llhttp_source_dir)
if(NOT TARGET example::llhttp AND llhttp_include_dir AND llhttp_source_dir)
  add_library(llhttp STATIC EXCLUDE_FROM_ALL
    ${llhttp_source_dir}/api.c ${llhttp_source_dir}/http.c ${llhttp_source_dir}/llhttp.c)
  target_include_directories(llhttp SYSTEM PUBLIC ${llhttp_include_dir})
  target_compile_definitions(llhttp PUBLIC LLHTTP_STRICT_MODE=1)
  target_compile_options(llhttp PRIVATE -w)
  add_library(example::llhttp ALIAS llhttp)
endif()

add_example(server
  SOURCES bytes.c connection.c gzip.c listener.c main.c metrics.c options.c reply.c request.c
          routes.c watchdog.c
  NEEDS zlib jansson llhttp uriparser)
