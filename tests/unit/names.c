/* A name that is too long is cut between two UTF-8 characters. */
#include "scenes.h"

enum { MOST_BYTES = 31 };

static const char *const characters[] = {"x", "\xc3\xa9", "\xe6\x97\xa5", "\xf0\x9f\x98\x80"};

TEST_EACH(a_queues_name_keeps_every_whole_character_that_fits, LENGTH(characters) * 4)
{
    const char *character = characters[_i / 4];
    size_t width = strlen(character), offset = (size_t)_i % 4;
    char name[64] = "abc";
    for (size_t at = offset; at + width < sizeof name; at += width)
        memcpy(name + at, character, width + 1);
    scene *s = IDLE_SCENE(.workers = 1, .name = name);
    crew_queue *queues[] = {s->queue, QUEUE(s, .name = name)};
    name[offset + (MOST_BYTES - offset) / width * width] = '\0';
    for (size_t i = 0; i < LENGTH(queues); i++) {
        crew_queue_options options;
        assert_ok(crew_queue_get_options(queues[i], &options));
        ck_assert_str_eq(options.name, name);
    }
    occupy(s->queue, &s->hold, 1);
    crew_activity activity;
    assert_ok(crew_pool_activity(s->pool, 0, &activity));
    ck_assert_str_eq(activity.queue, name);
    scene_end(s);
}

TEST(a_name_that_is_not_utf8_is_still_cut_to_fit)
{
    char name[64] = "";
    memset(name, 0x80, sizeof name - 1);
    scene *s = IDLE_SCENE(.workers = 1, .name = name);
    crew_queue_options options;
    assert_ok(crew_queue_get_options(s->queue, &options));
    ck_assert_uint_le(strlen(options.name), MOST_BYTES);
    scene_end(s);
}
