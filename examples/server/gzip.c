#include "gzip.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* the 16 asks for a gzip header and trailer */
    MEMORY_LEVEL = 8,                  /* zlib's default */
    STEP_SIZE = 32 * 1024,             /* of input, between two looks for a cancel */
};

typedef struct gzip_job {
    bytes *body;
    int level;
} gzip_job;

static void free_job(void *arg)
{
    gzip_job *self = arg;
    free(self->body);
    free(self);
}

/* Whatever the status, the future frees the value unless the connection takes it. */
static crew_result deflate_body(z_stream *deflater, const bytes *body)
{
    size_t left = bytes_size(body);
    bytes *packed = NULL;
    if (!bytes_reserve(&packed, deflateBound(deflater, left)))
        return crew_fail(Z_MEM_ERROR);
    deflater->next_in = body ? body->data : NULL;
    deflater->next_out = packed->data;
    deflater->avail_out = (uInt)packed->capacity;

    int code = Z_OK;
    while (code == Z_OK) {
        if (crew_cancel_requested())
            return (crew_result){.status = CREW_CANCELLED, .value = packed};
        deflater->avail_in = left < STEP_SIZE ? (uInt)left : STEP_SIZE;
        left -= deflater->avail_in;
        code = deflate(deflater, left > 0 ? Z_NO_FLUSH : Z_FINISH);
    }
    if (code != Z_STREAM_END)
        return (crew_result){.status = CREW_FAILED, .error = code, .value = packed};
    packed->size = deflater->total_out;
    return crew_ok(packed);
}

static crew_result run_job(void *arg)
{
    const gzip_job *self = arg;
    z_stream deflater = {0};
    int code = deflateInit2(&deflater, self->level, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                            Z_DEFAULT_STRATEGY);
    if (code != Z_OK)
        return crew_fail(code);
    crew_result result = deflate_body(&deflater, self->body);
    deflateEnd(&deflater);
    return result;
}

crew_status gzip_submit(crew_queue *queue, bytes *body, int level, crew_deadline start_by,
                        crew_future **job)
{
    gzip_job *self = malloc(sizeof *self);
    if (!self) {
        free(body);
        return CREW_NO_MEMORY;
    }
    *self = (gzip_job){body, level};
    crew_job_options options = {
        .admit_by = crew_now(),
        .start_by = start_by,
        .free_arg = free_job,
        .free_value = free,
    };
    crew_status status = crew_submit_with(queue, run_job, self, &options, job);
    if (status != CREW_OK)
        free_job(self); /* a refused job's argument stays with the caller */
    return status;
}
