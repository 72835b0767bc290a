/* Parallel gzip on an ordered stream.
 *
 * The main thread reads blocks and writes them in order; the workers deflate. Each block is primed
 * with the end of the one before and stops on a byte boundary, so that together they are one
 * deflate stream, hardly larger than gzip's own. */
#include "../program.h"
#include "trace.h"

#include <crew/crew.h>
#include <err.h>
#include <getopt.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    BLOCK_SIZE = 256 * 1024,
    HISTORY_SIZE = 32 * 1024,                  /* as far back as deflate can refer */
    PACKED_SIZE = BLOCK_SIZE + BLOCK_SIZE / 4, /* deflate grows no input by more than a seventh */
    MEMORY_LEVEL = 8,                          /* zlib's default */
};

typedef struct compressor {
    int workers, level;
    trace *trace; /* NULL without --trace */
    crew_pool *pool;
    z_stream *deflaters; /* one per worker */
} compressor;

typedef struct block {
    const compressor *owner;
    uInt history_size, size, packed_size;
    uLong crc;
    unsigned char history[HISTORY_SIZE];
    unsigned char data[BLOCK_SIZE];
    unsigned char packed[PACKED_SIZE];
} block;

/* What the gzip trailer records. */
typedef struct totals {
    uLong crc;
    uint32_t size; /* modulo 2^32, as the format has it */
} totals;

static int open_deflater(int worker, void *context)
{
    compressor *self = context;
    /* Negative window bits ask for raw deflate, without a header of zlib's. */
    return deflateInit2(&self->deflaters[worker], self->level, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
                        Z_DEFAULT_STRATEGY);
}

static void close_deflater(int worker, void *context)
{
    compressor *self = context;
    deflateEnd(&self->deflaters[worker]);
}

static void on_job_end(const crew_job_report *report, void *context)
{
    const compressor *self = context;
    trace_job(self->trace, report);
}

/* Input that ends on a block boundary gets an empty last block. */
static bool is_last(const block *self) { return self->size < BLOCK_SIZE; }

static crew_result deflate_block(void *arg)
{
    block *self = arg;
    z_stream *deflater = &self->owner->deflaters[crew_worker_index(self->owner->pool)];
    int code = deflateReset(deflater);
    if (code == Z_OK)
        code = deflateSetDictionary(deflater, self->history, self->history_size);
    if (code != Z_OK)
        return crew_fail(code);

    deflater->next_in = self->data;
    deflater->avail_in = self->size;
    deflater->next_out = self->packed;
    deflater->avail_out = PACKED_SIZE;
    code = deflate(deflater, is_last(self) ? Z_FINISH : Z_SYNC_FLUSH);
    if (code < Z_OK || deflater->avail_out == 0)
        return crew_fail(code < Z_OK ? code : Z_BUF_ERROR);
    self->packed_size = PACKED_SIZE - deflater->avail_out;
    self->crc = crc32(0, self->data, self->size);
    return crew_ok(self);
}

static bool write_bytes(const void *bytes, size_t size)
{
    if (fwrite(bytes, 1, size, stdout) == size && fflush(stdout) == 0)
        return true;
    warn("cannot write to standard output");
    return false;
}

static bool write_header(void)
{
    /* Deflate, with no flags, name or time, made on Unix. */
    static const unsigned char header[] = {0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3};
    return write_bytes(header, sizeof header);
}

static bool write_block(crew_result result, totals *written)
{
    if (result.status == CREW_FAILED) {
        warnx("cannot compress: %s", zError(result.error));
        return false;
    }
    if (!succeeded(result.status, "compress"))
        return false;
    const block *done = result.value;
    written->crc = crc32_combine(written->crc, done->crc, (z_off_t)done->size);
    written->size += done->size;
    return write_bytes(done->packed, done->packed_size);
}

static bool write_trailer(const totals *written)
{
    unsigned char trailer[8];
    for (int i = 0; i < 4; i++) {
        trailer[i] = (unsigned char)(written->crc >> (8 * i));
        trailer[4 + i] = (unsigned char)(written->size >> (8 * i));
    }
    return write_bytes(trailer, sizeof trailer);
}

/* fread waits out a pipe's short reads, so only the last block can be partly filled. */
static bool read_block(FILE *input, const char *name, const block *previous, block *next)
{
    next->history_size = previous ? HISTORY_SIZE : 0;
    if (previous)
        memcpy(next->history, previous->data + BLOCK_SIZE - HISTORY_SIZE, HISTORY_SIZE);
    next->size = (uInt)fread(next->data, 1, BLOCK_SIZE, input);
    if (ferror(input))
        warn("cannot read %s", name);
    return !ferror(input);
}

/* This thread also takes the results, so it must never wait for the window: it makes room. */
static bool push_block(crew_stream *stream, block *next, totals *written)
{
    crew_job_options at_once = {.admit_by = crew_now(), .label = "deflate"};
    crew_status status;
    while ((status = crew_stream_push(stream, deflate_block, next, &at_once)) == CREW_FULL)
        if (!write_block(crew_stream_next(stream), written))
            return false;
    return succeeded(status, "queue a block");
}

/* The ring is one longer than the stream's window, so its next block is always free. */
static bool write_gzip(FILE *input, const char *name, crew_stream *stream, block *ring,
                       size_t ring_size)
{
    totals written = {0};
    const block *previous = NULL;
    for (size_t i = 0; !previous || !is_last(previous); i = (i + 1) % ring_size) {
        if (!read_block(input, name, previous, &ring[i]) || (!previous && !write_header()))
            return false;
        if (!push_block(stream, &ring[i], &written))
            return false;
        previous = &ring[i];
    }
    crew_stream_close(stream);
    for (crew_result result; (result = crew_stream_next(stream)).status != CREW_CLOSED;)
        if (!write_block(result, &written))
            return false;
    return write_trailer(&written);
}

static bool compress_file(compressor *self, FILE *input, const char *name)
{
    size_t window = 4 * (size_t)self->workers; /* enough that one slow block idles no worker */
    block *ring = calloc(window + 1, sizeof *ring);
    self->deflaters = calloc((size_t)self->workers, sizeof(z_stream));
    for (size_t i = 0; ring && i <= window; i++)
        ring[i].owner = self;
    crew_pool_options options = {
        .workers = self->workers,
        .name = "pgzip",
        .on_worker_start = open_deflater,
        .on_worker_stop = close_deflater,
        .on_job_end = self->trace ? on_job_end : NULL,
        .context = self,
    };
    crew_stream *stream = NULL;
    crew_status status =
        ring && self->deflaters ? crew_pool_create(&options, &self->pool) : CREW_NO_MEMORY;
    if (status == CREW_OK)
        status = crew_stream_create(crew_pool_queue(self->pool), window, &stream);
    bool ok =
        succeeded(status, "start the workers") && write_gzip(input, name, stream, ring, window + 1);

    /* After a failure this cancels the pending blocks, and waits for those still in use. */
    ok &= succeeded(crew_stream_destroy(stream), "finish the stream");
    ok &= succeeded(crew_pool_destroy(self->pool), "stop the workers");
    free(self->deflaters);
    free(ring);
    return ok;
}

static bool is_file_of(const char *path, FILE *stream)
{
    struct stat named, opened;
    return stat(path, &named) == 0 && fstat(fileno(stream), &opened) == 0 &&
           !S_ISCHR(named.st_mode) && named.st_dev == opened.st_dev &&
           named.st_ino == opened.st_ino;
}

static int usage(FILE *to, int status)
{
    fputs("usage: pgzip [-p WORKERS] [-1..-9] [--trace TRACE] [FILE]\n"
          "Compresses FILE, or standard input, to standard output.\n"
          "TRACE gets a timeline of the workers, as Trace Event JSON.\n",
          to);
    return status;
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    static const struct option names[] = {
        {"trace", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    compressor self = {.workers = crew_cpu_count(), .level = Z_DEFAULT_COMPRESSION};
    const char *trace_path = NULL;
    for (int option; (option = getopt_long(argc, argv, "p:123456789h", names, NULL)) != -1;) {
        switch (option) {
        case 'p': self.workers = number_argument("-p", optarg, 1, MAX_WORKERS); break;
        case 't': trace_path = optarg; break;
        case 'h': return usage(stdout, EXIT_SUCCESS);
        case '?': return usage(stderr, EXIT_USAGE);
        default: self.level = option - '0';
        }
    }
    if (argc - optind > 1)
        errx(EXIT_USAGE, "one file at a time: '%s' is a second", argv[optind + 1]);
    if (isatty(STDOUT_FILENO))
        errx(EXIT_USAGE, "standard output is a terminal: redirect it to a file or a pipe");

    bool is_file = optind < argc && strcmp(argv[optind], "-") != 0;
    const char *name = is_file ? argv[optind] : "standard input";
    FILE *input = is_file ? fopen(name, "rb") : stdin;
    if (!input)
        err(EXIT_FAILURE, "cannot open %s", name);
    if (is_also_the_output(input))
        errx(EXIT_FAILURE, "%s is also the output", name);
    if (trace_path && (is_file_of(trace_path, input) || is_file_of(trace_path, stdout)))
        errx(EXIT_USAGE, "the trace needs a file of its own: %s is the input or the output",
             trace_path);
    if (trace_path)
        self.trace = trace_open(trace_path, self.workers);
    bool ok = (self.trace || !trace_path) && compress_file(&self, input, name);
    ok &= trace_close(self.trace);
    fclose(input);
    if (ok && fclose(stdout) != 0)
        err(EXIT_FAILURE, "cannot write to standard output");
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
