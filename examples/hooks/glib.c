/* A crew loop inside a GLib main loop. The descriptor tells of new work, but not of a timer that
 * comes due. So the source also gives GLib the crew loop's timeout. */
#include "hooks.h"

#include <glib.h>

typedef struct loop_source {
    GSource base;
    crew_loop *loop;
} loop_source;

static gboolean prepare(GSource *source, gint *timeout_ms)
{
    *timeout_ms = crew_loop_timeout_ms(((loop_source *)source)->loop);
    return *timeout_ms == 0;
}

static gboolean dispatch(GSource *source, GSourceFunc callback, gpointer data)
{
    (void)callback;
    (void)data;
    crew_loop_poll(((loop_source *)source)->loop);
    return G_SOURCE_CONTINUE;
}

GSource *new_glib_source(crew_loop *loop)
{
    static GSourceFuncs functions = {.prepare = prepare, .dispatch = dispatch};
    GSource *source = g_source_new(&functions, sizeof(loop_source));
    ((loop_source *)source)->loop = loop;
    g_source_add_unix_fd(source, crew_loop_fd(loop), G_IO_IN); /* GLib dispatches when it fires */
    return source;
}
