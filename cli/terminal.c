#include "cli/terminal.h"

#include "lib/base/format.h"

#include <stdio.h>
#include <unistd.h>

enum {
    PROGRESS_DELAY = G_USEC_PER_SEC,
    PROGRESS_INTERVAL = G_USEC_PER_SEC / 10,
    LONGEST_NAME = 50
};

static gint64 next_progress;
static gboolean progress_shown;

static gboolean
is_terminal(int descriptor)
{
    return isatty(descriptor) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

const char *
terminal_style(Style style)
{
    static const char *const sequences[] = {"\033[0m", "\033[1;32m", "\033[1;33m", "\033[1;31m"};
    const char *refused = g_getenv("NO_COLOR");
    return is_terminal(STDOUT_FILENO) && (refused == NULL || *refused == '\0') ? sequences[style]
                                                                               : "";
}

void
terminal_print(const char *text)
{
    static int escapes = -1;
    escapes = escapes < 0 ? isatty(STDOUT_FILENO) : escapes;
    g_autofree char *safe = escapes ? format_for_terminal(text, strlen(text)) : NULL;
    fputs(safe ?: text, stdout);
}

void
terminal_progress(G_GNUC_UNUSED void *context, const char *what, uint64_t done, uint64_t total)
{
    gint64 now = g_get_monotonic_time();
    if (next_progress == 0)
        next_progress = is_terminal(STDERR_FILENO) ? now + PROGRESS_DELAY : G_MAXINT64;
    if (now < next_progress)
        return;
    next_progress = now + PROGRESS_INTERVAL;
    progress_shown = TRUE;

    /* A line that wraps could not be erased. */
    g_autofree char *name = format_printable(what);
    glong excess = g_utf8_strlen(name, -1) - LONGEST_NAME;
    fprintf(stderr, "\r\033[K%s%s", excess > 0 ? "..." : "",
            g_utf8_offset_to_pointer(name, MAX(excess, 0)));
    if (total > 0)
        fprintf(stderr, " %.0f%%", 100.0 * (double)done / (double)total);
}

void
terminal_clear_progress(void)
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = FALSE;
}
