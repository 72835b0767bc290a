add_example(server
  SOURCES bytes.c connection.c gzip.c listener.c main.c options.c reply.c request.c routes.c
  NEEDS zlib http_parser)
