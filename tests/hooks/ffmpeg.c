/* Encodes a picture and decodes it again, in formats that use slices in different ways. The output
 * is each packet, followed by its decoded brightness. */
#include "library.h"

#include <libavcodec/avcodec.h>
#include <stdio.h>

enum { WIDTH = 320, HEIGHT = 256 };

typedef struct format {
    const char *encoder, *options;
} format;

static const format formats[] = {
    {"mpeg2video", ""},                /* execute */
    {"prores_ks", ""},                 /* execute2, with scratch space for each thread number */
    {"libvpx", "slices=4,cpu-used=8"}, /* VP8, whose slices wait for each other */
    /* HEVC, whose rows each wait for the one above */
    {"libx265", "preset=ultrafast,x265-params='log-level=none:pools=1:frame-threads=1:wpp=1'"},
};

static int own_threads;
static crew_queue *chosen_queue;

void use_own_threads(int count)
{
    av_log_set_level(AV_LOG_ERROR);
    own_threads = count;
}

void use_crew(crew_queue *queue) { chosen_queue = queue; }

static void open_codec(AVCodecContext *codec, const char *settings)
{
    AVDictionary *options = NULL;
    require(av_dict_parse_string(&options, settings, "=", ",", 0) == 0);
    if (chosen_queue) {
        require(open_ffmpeg_codec_on(chosen_queue, codec, &options) == 0);
    } else {
        codec->thread_type = FF_THREAD_SLICE;
        codec->thread_count = own_threads;
        require(avcodec_open2(codec, NULL, &options) == 0);
    }
    require(av_dict_count(options) == 0);
    av_dict_free(&options);
}

/* Every other byte is small, so that the samples are valid at 10 bits too. */
static AVFrame *paint(enum AVPixelFormat layout, unsigned seed)
{
    AVFrame *frame = av_frame_alloc();
    require(frame);
    frame->format = layout;
    frame->width = WIDTH;
    frame->height = HEIGHT;
    frame->pts = 0;
    require(av_frame_get_buffer(frame, 0) == 0);
    for (size_t i = 0; i < frame->buf[0]->size; i++)
        frame->buf[0]->data[i] = (uint8_t)(rand_r(&seed) % (i % 2 ? 2 : 32));
    return frame;
}

static enum AVCodecID encode(format kind, unsigned seed, AVPacket *packet)
{
    const AVCodec *encoder = avcodec_find_encoder_by_name(kind.encoder);
    require(encoder);
    AVCodecContext *codec = avcodec_alloc_context3(encoder);
    require(codec);
    codec->width = WIDTH;
    codec->height = HEIGHT;
    codec->pix_fmt = encoder->pix_fmts[0];
    codec->time_base = (AVRational){1, 25};
    open_codec(codec, kind.options);
    AVFrame *frame = paint(codec->pix_fmt, seed);
    require(avcodec_send_frame(codec, frame) == 0 && avcodec_send_frame(codec, NULL) == 0);
    require(avcodec_receive_packet(codec, packet) == 0);
    av_frame_free(&frame);
    avcodec_free_context(&codec);
    return encoder->id;
}

static void decode(enum AVCodecID id, const AVPacket *packet, FILE *out)
{
    AVCodecContext *codec = avcodec_alloc_context3(avcodec_find_decoder(id));
    AVFrame *frame = av_frame_alloc();
    require(codec && frame);
    open_codec(codec, "");
    require(avcodec_send_packet(codec, packet) == 0 && avcodec_send_packet(codec, NULL) == 0);
    require(avcodec_receive_frame(codec, frame) == 0);
    for (ptrdiff_t row = 0; row < HEIGHT; row++)
        fwrite(frame->data[0] + row * frame->linesize[0], 1, WIDTH, out);
    av_frame_free(&frame);
    avcodec_free_context(&codec);
}

output compute(unsigned variant)
{
    char *bytes;
    size_t size;
    FILE *out = open_memstream(&bytes, &size);
    require(out);
    for (size_t i = 0; i < LENGTH(formats); i++) {
        AVPacket *packet = av_packet_alloc();
        require(packet);
        enum AVCodecID id = encode(formats[i], variant + 1, packet);
        fwrite(packet->data, 1, (size_t)packet->size, out);
        decode(id, packet, out);
        av_packet_free(&packet);
    }
    require(fclose(out) == 0);
    return (output){bytes, size};
}

static AVCodecContext *new_decoder(void)
{
    AVCodecContext *codec = avcodec_alloc_context3(avcodec_find_decoder(AV_CODEC_ID_HEVC));
    require(codec);
    return codec;
}

static atomic_int slices_started, slices_on_workers;

/* No slice ends until two threads have one each. */
static int meet(AVCodecContext *codec, void *arg, int index, int thread)
{
    (void)arg;
    (void)index;
    slices_on_workers += crew_worker_index(crew_queue_pool(codec->opaque)) >= 0;
    slices_started++;
    await_that(slices_started >= 2);
    return thread;
}

static int meet_and_read(AVCodecContext *codec, void *element)
{
    return meet(codec, NULL, 0, *(int *)element);
}

TEST_EACH(both_hooks_run_slices_at_once_on_the_pool, 2)
{
    crew_pool *pool = new_pool(2);
    AVCodecContext *codec = new_decoder();
    ck_assert_int_eq(open_ffmpeg_codec_on(crew_pool_queue(pool), codec, NULL), 0);
    int elements[] = {0, 1}, results[] = {-1, -1};
    if (_i == 0)
        codec->execute(codec, meet_and_read, elements, results, 2, sizeof *elements);
    else
        codec->execute2(codec, meet, NULL, results, 2);
    ck_assert_int_eq(results[0], 0);
    ck_assert_int_eq(results[1], 1);
    ck_assert_int_ge(slices_on_workers, 1);
    avcodec_free_context(&codec);
    assert_ok(crew_pool_destroy(pool));
}

TEST(a_context_whose_opaque_is_taken_is_refused)
{
    crew_pool *pool = new_pool(2);
    AVCodecContext *codec = new_decoder();
    codec->opaque = &own_threads;
    ck_assert_int_eq(open_ffmpeg_codec_on(crew_pool_queue(pool), codec, NULL), AVERROR(EINVAL));
    ck_assert_ptr_eq(codec->opaque, &own_threads);
    avcodec_free_context(&codec);
    assert_ok(crew_pool_destroy(pool));
}
