/* Writes a compressed picture and reads it again. The output is the file, and then the pixels. */
#include "library.h"

#include <IlmThreadPool.h>
#include <ImfRgbaFile.h>
#include <ImfStdIO.h>
#include <ImfThreading.h>
#include <cstring>
#include <vector>

/* ZIP compresses blocks of 16 rows. */
enum { WIDTH = 128, HEIGHT = 256, PIXELS = WIDTH * HEIGHT };

void use_own_threads(int count) { Imf::setGlobalThreadCount(count); }

void use_crew(crew_queue *queue)
{
    Imf::setGlobalThreadCount(0); /* the adapter must choose the number itself */
    run_openexr_on(queue);
}

static std::string encode(const std::vector<Imf::Rgba> &pixels)
{
    Imf::StdOSStream stream;
    {
        Imf::Header header(WIDTH, HEIGHT);
        header.compression() = Imf::ZIP_COMPRESSION;
        Imf::RgbaOutputFile file(stream, header);
        file.setFrameBuffer(pixels.data(), 1, WIDTH);
        file.writePixels(HEIGHT);
    }
    return stream.str();
}

static std::vector<Imf::Rgba> decode(const std::string &bytes)
{
    std::vector<Imf::Rgba> pixels(PIXELS);
    Imf::StdISStream stream;
    stream.str(bytes);
    Imf::RgbaInputFile file(stream);
    file.setFrameBuffer(pixels.data(), 1, WIDTH);
    file.readPixels(0, HEIGHT - 1);
    return pixels;
}

output compute(unsigned variant)
{
    std::vector<Imf::Rgba> pixels(PIXELS);
    for (Imf::Rgba &pixel : pixels)
        pixel = {static_cast<float>(rand_r(&variant) % 16), 0.5F, 0.25F};
    std::string file = encode(pixels);
    size_t pixel_bytes = PIXELS * sizeof(Imf::Rgba);
    auto *bytes = static_cast<char *>(malloc(file.size() + pixel_bytes));
    require(bytes);
    file.copy(bytes, file.size());
    std::memcpy(bytes + file.size(), decode(file).data(), pixel_bytes);
    return {bytes, file.size() + pixel_bytes};
}

class meeting_task : public IlmThread::Task {
public:
    meeting_task(IlmThread::TaskGroup *owner, crew_pool *pool, meeting *place)
        : Task(owner), pool_(pool), place_(place)
    {
    }

    void execute() override
    {
        require(crew_worker_index(pool_) >= 0);
        place_->attend();
    }

private:
    crew_pool *pool_;
    meeting *place_;
};

TEST(tasks_run_on_two_workers_at_once)
{
    crew_pool *pool = new_pool(2);
    run_openexr_on(crew_pool_queue(pool));
    ck_assert_int_eq(Imf::globalThreadCount(), 2);
    meeting two_workers;
    {
        IlmThread::TaskGroup group;
        /* NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the adapter deletes them */
        for (int i = 0; i < 2; i++)
            IlmThread::ThreadPool::addGlobalTask(new meeting_task(&group, pool, &two_workers));
    }
    assert_ok(crew_pool_destroy(pool));
}
