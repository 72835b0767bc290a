#include "outer_loop.h"

#include <glib.h>

static GSource *source;

int run_outer(crew_loop *loop)
{
    source = new_glib_source(loop);
    g_source_attach(source, NULL);
    int turns = 0;
    for (; !g_source_is_destroyed(source); turns++)
        g_main_context_iteration(NULL, TRUE);
    g_source_unref(source);
    return turns;
}

void quit_outer(void) { g_source_destroy(source); }

static gboolean on_own_timer(gpointer unused)
{
    (void)unused;
    quit_outer();
    return G_SOURCE_REMOVE;
}

void quit_outer_in_ms(unsigned ms) { g_timeout_add(ms, on_own_timer, NULL); }
