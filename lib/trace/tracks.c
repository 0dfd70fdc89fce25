#include "lib/trace/tracks.h"

typedef struct {
    int64_t number;
    GArray *spans; /* The outermost so far, in order. */
} TrackLane;

static void
lane_free(TrackLane *lane)
{
    g_array_unref(lane->spans);
    g_free(lane);
}

Track *
track_new(void)
{
    Track *track = g_new0(Track, 1);
    track->lanes = g_ptr_array_new_with_free_func((GDestroyNotify)lane_free);
    return track;
}

void
track_free(Track *track)
{
    g_ptr_array_unref(track->lanes);
    g_free(track);
}

static gboolean
lane_take(TrackLane *lane, Span span, gboolean is_outermost)
{
    GArray *spans = lane->spans;
    guint before = spans->len;
    if (before > 0 && g_array_index(spans, Span, before - 1).end > span.end)
        return FALSE;
    while (before > 0 && g_array_index(spans, Span, before - 1).begin >= span.begin)
        before--;
    if (before > 0 && g_array_index(spans, Span, before - 1).end > span.begin)
        return FALSE;
    /* Old spans are merged into one, so that memory does not grow with the run. */
    if (is_outermost && before > 0) {
        span.begin = g_array_index(spans, Span, 0).begin;
        before = 0;
    }
    g_array_append_val(g_array_set_size(spans, before), span);
    return TRUE;
}

int64_t *
track_place(Track *track, Span span, gboolean is_outermost)
{
    track->end = MAX(track->end, span.end);
    for (guint i = 0;; i++) {
        if (i == track->lanes->len) {
            TrackLane added = {.spans = g_array_new(FALSE, FALSE, sizeof(Span))};
            g_ptr_array_add(track->lanes, g_memdup2(&added, sizeof added));
        }
        TrackLane *lane = track->lanes->pdata[i];
        if (lane_take(lane, span, is_outermost))
            return &lane->number;
    }
}
