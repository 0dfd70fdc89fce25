/* Writes a timeline for Perfetto. */
#include "lib/analysis/lines.h"
#include "lib/trace/timeline.h"

typedef struct {
    Levels *levels;
    Timeline *timeline;
    gboolean has_times;
} Trace;

static int
trace_open(const TspHost *host, void *state)
{
    Trace *trace = state;
    host->want(host, TSP_WANT_FINDINGS);
    trace->levels = levels_new();
    trace->timeline = timeline_open(host, host->option(host, "output")->text, trace->levels);
    return trace->timeline != NULL ? 0 : -1;
}

static int
trace_event(G_GNUC_UNUSED const TspHost *host, void *state, const TspEvent *event)
{
    Trace *trace = state;
    const TspOp *ended = event->type == TSP_EVENT_OP_END ? event->op : NULL;
    trace->has_times |=
        event->type == TSP_EVENT_MEMORY ||
        (ended != NULL && (ended->host_begin | ended->host_end | ended->device_end));
    levels_observe(trace->levels, event);
    return timeline_observe(trace->timeline, event);
}

static int
trace_conclude(const TspHost *host, void *state, const TspResult *result)
{
    Trace *trace = state;
    if (result_broke_off(result))
        return 0;
    return trace->has_times ? timeline_finish(trace->timeline)
                            : host->fail(host, "there is nothing to trace: no op was timed");
}

static void
trace_close(G_GNUC_UNUSED const TspHost *host, void *state)
{
    Trace *trace = state;
    g_clear_pointer(&trace->timeline, timeline_free);
    g_clear_pointer(&trace->levels, levels_free);
}

TSP_ANALYSIS(.name = "trace",
             .summary = "writes a timeline of ops, memory and findings for Perfetto",
             .options = lines_options, .state_size = sizeof(Trace), .open = trace_open,
             .close = trace_close, .event = trace_event, .conclude = trace_conclude,
             .needs_no_tensors = 1);
