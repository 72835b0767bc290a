/* Adapters that run other libraries' parallel work on a crew queue. See docs/hooks.md.
 * Each is one file. The queue must belong to a pool, and outlive the library's use of it. */
#ifndef EXAMPLES_HOOKS_H
#define EXAMPLES_HOOKS_H

#include <crew/crew.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Call it once, before any other FFTW function. False if FFTW cannot use threads. */
bool run_fftw_on(crew_queue *queue);

/* Call it once, before any BLAS function. False if this OpenBLAS was built without threads, or has
 * more threads than half of its MAX_THREADS. For the second, set OPENBLAS_NUM_THREADS=1. When too
 * few workers or permits are free, a BLAS call falls back at once to temporary threads. */
bool run_openblas_on(crew_queue *queue);

/* A JxlParallelRunner. Give it to an encoder or decoder, with the queue as its opaque pointer. */
int run_jxl_on(void *queue, void *codec, int (*init)(void *codec, size_t threads),
               void (*work)(void *codec, uint32_t index, size_t thread), uint32_t begin,
               uint32_t end);

/* Call each once, before any other function of that library. They may throw std::bad_alloc. */
void run_opencv_on(crew_queue *queue);
void run_openexr_on(crew_queue *queue);

/* Takes the place of avcodec_open2, for a context that was allocated with its codec, and returns
 * what that returns. It keeps the queue in `opaque`, and gives AVERROR(EINVAL) if that is taken. */
struct AVCodecContext;
struct AVDictionary;
int open_ffmpeg_codec_on(crew_queue *queue, struct AVCodecContext *codec,
                         struct AVDictionary **options);

/* The rest run a crew loop's callbacks inside another library's loop. Call them on the thread that
 * runs that loop. Stop the driver or destroy the source before you destroy the crew loop. */

/* Returns 0 and sets *driver, or returns a libuv error. The driver keeps uv_run from returning. */
struct uv_loop_s;
typedef struct libuv_driver libuv_driver;
int start_libuv_driver(struct uv_loop_s *outer, crew_loop *loop, libuv_driver **driver);

/* Any callback may call it. As with uv_close, the next turn of the libuv loop frees the driver. */
void stop_libuv_driver(libuv_driver *driver);

/* Returns a GSource for g_source_attach. End it with g_source_destroy and g_source_unref. */
struct _GSource *new_glib_source(crew_loop *loop);

#ifdef __cplusplus
}
#endif

#endif
