/* An FFmpeg codec's slices on a crew queue.
 *
 * The HEVC decoder needs two things that FFmpeg's own threads give it. A slice may wait for the one
 * before it, so slices start in order. And slice 0 must have thread number 0. */
#include "hooks.h"
#include "parallel_loop.h"

#include <libavcodec/avcodec.h>

enum { MOST_THREADS = 16 }; /* some codecs have arrays of this size */

typedef struct slices {
    AVCodecContext *codec;
    int (*on_element)(AVCodecContext *codec, void *element); /* either this is set, or the next */
    int (*on_index)(AVCodecContext *codec, void *arg, int index, int thread);
    char *arg;
    size_t element_size;
    int *results;
    int count;
    atomic_int next; /* starts at 1, because slice 0 is kept for thread 0 */
} slices;

static void run_slice(const slices *self, int index, int thread)
{
    int result = self->on_element
                     ? self->on_element(self->codec, self->arg + (size_t)index * self->element_size)
                     : self->on_index(self->codec, self->arg, index, thread);
    if (self->results)
        self->results[index] = result;
}

/* Does the work of one of FFmpeg's threads. run_loop starts thread 0 first. */
static void run_thread(size_t thread, int slot, void *context)
{
    (void)slot;
    slices *self = context;
    if (thread == 0)
        run_slice(self, 0, 0);
    for (int index; (index = atomic_fetch_add(&self->next, 1)) < self->count;)
        run_slice(self, index, (int)thread);
}

static int run_slices(slices *self)
{
    int threads = FFMIN(self->count, self->codec->thread_count);
    atomic_init(&self->next, 1);
    if (threads > 0)
        run_loop(self->codec->opaque, (size_t)threads, run_thread, self);
    return 0;
}

static int execute(AVCodecContext *codec, int (*work)(AVCodecContext *, void *), void *array,
                   int *results, int count, int element_size)
{
    return run_slices(&(slices){.codec = codec,
                                .on_element = work,
                                .arg = array,
                                .element_size = (size_t)element_size,
                                .results = results,
                                .count = count});
}

static int execute2(AVCodecContext *codec, int (*work)(AVCodecContext *, void *, int, int),
                    void *arg, int *results, int count)
{
    return run_slices(&(slices){
        .codec = codec, .on_index = work, .arg = arg, .results = results, .count = count});
}

int open_ffmpeg_codec_on(crew_queue *queue, AVCodecContext *codec, AVDictionary **options)
{
    if (codec->opaque && codec->opaque != queue)
        return AVERROR(EINVAL);
    codec->thread_type = FF_THREAD_SLICE; /* frame threads have no hook */
    codec->thread_count = FFMIN(threads_of(queue), MOST_THREADS);
    int error = avcodec_open2(codec, NULL, options);
    /* VP8's slices all wait for each other, and would hang with too few free workers. */
    if (error < 0 || codec->active_thread_type != FF_THREAD_SLICE ||
        codec->codec_id == AV_CODEC_ID_VP8)
        return error;
    /* Opening sets both hooks, so they can be replaced only now. */
    codec->opaque = queue;
    codec->execute = execute;
    codec->execute2 = execute2;
    return error;
}
