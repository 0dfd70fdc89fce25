#include "lib/trace/timeline.h"

#include "lib/analysis/shapes.h"
#include "lib/base/format.h"
#include "lib/base/json.h"
#include "lib/trace/tracks.h"

#include <inttypes.h>

/* Viewers read microseconds into doubles, which would blur times since 1970. */
#define EPOCH_NS INT64_C(1000000000000000)
/* Times are clamped to this, so that sums of those from a damaged file cannot overflow. */
#define LATEST_NS (INT64_MAX / 4)

typedef struct {
    int64_t rank, pid;
    int64_t shift; /* The offset from its clock to the trace's. */
    int64_t now;   /* The latest time seen, on the trace's clock. */
    char *machine;
    gboolean has_clock;
} TraceProcess;

/* An op that has begun and not ended, and so has no row yet. */
typedef struct {
    uint64_t id;
    GString *shapes[2];  /* By direction. */
    GPtrArray *findings; /* The start of an event for each. */
} OpenSlice;

struct Timeline {
    const TspHost *host;
    const Levels *levels;
    Output *output;
    GString *text;
    GHashTable *processes, *tracks, *slices;
    GHashTable *shifts; /* By machine. */
    int64_t start, last_tid;
    gboolean has_events, has_levels;
};

static void
process_free(TraceProcess *process)
{
    g_free(process->machine);
    g_free(process);
}

static void
slice_free(OpenSlice *slice)
{
    g_string_free(slice->shapes[TSP_INPUT], TRUE);
    g_string_free(slice->shapes[TSP_OUTPUT], TRUE);
    g_ptr_array_unref(slice->findings);
    g_free(slice);
}

Timeline *
timeline_open(const TspHost *host, const char *path, const Levels *levels)
{
    Output *output = output_open(host, path);
    if (output == NULL)
        return NULL;
    Timeline *timeline = g_new(Timeline, 1);
    *timeline = (Timeline){
        host,
        levels,
        output,
        g_string_new(TIMELINE_SIGNATURE ",\"displayTimeUnit\":\"ns\",\"traceEvents\":["),
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)process_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)track_free),
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)slice_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        /* Perfetto takes a thread with its process's number for the main one. */
        .last_tid = 1000000,
    };
    return timeline;
}

void
timeline_free(Timeline *timeline)
{
    output_free(timeline->output);
    g_string_free(timeline->text, TRUE);
    g_hash_table_unref(timeline->processes);
    g_hash_table_unref(timeline->tracks);
    g_hash_table_unref(timeline->slices);
    g_hash_table_unref(timeline->shifts);
    g_free(timeline);
}

/* Perfetto 52 refuses a whole trace if one text ends in a backslash that is escaped as usual. */
static void
escape_backslashes(GString *json)
{
    for (const char *at = json->str; (at = strchr(at, '\\')) != NULL;) {
        gssize next = at + 1 - json->str;
        if (at[1] == '\\')
            g_string_insert(g_string_erase(json, next, 1), next, "u005c");
        at = json->str + next + 1;
    }
}

/* The start of an event, which place() completes. */
static char *
describe(const char *phase, const char *category, const char *name, const TspValue *args,
         size_t count)
{
    const TspValue items[] = {TSP_TEXT("ph", phase), TSP_TEXT("cat", category),
                              TSP_TEXT("name", name), TSP_MAP("args", args, count)};
    GString *text = g_string_new(NULL);
    json_append(text, &(TspValue)TSP_MAP(NULL, items, G_N_ELEMENTS(items)));
    escape_backslashes(text);
    return g_string_free(g_string_truncate(text, text->len - 1), FALSE);
}

static void
append_time(GString *text, const char *key, int64_t nanoseconds)
{
    g_string_append_printf(text, ",\"%s\":%" PRId64 ".%03d", key, nanoseconds / 1000,
                           (int)(nanoseconds % 1000));
}

/* `tid` is 0 for an event of the whole process, and `span.end` for one with no length. */
static void
place(Timeline *timeline, const char *event, const TraceProcess *process, int64_t tid, Span span)
{
    GString *text = timeline->text;
    g_string_append_printf(text, "%s\n%s,\"pid\":%" PRId64 ",\"tid\":%" PRId64,
                           timeline->has_events ? "," : "", event, process->pid,
                           tid ?: process->pid);
    append_time(text, "ts", span.begin);
    if (g_str_has_prefix(event, "{\"ph\":\"X\""))
        append_time(text, "dur", span.end - span.begin);
    if (g_str_has_prefix(event, "{\"ph\":\"i\""))
        g_string_append(text, tid != 0 ? ",\"s\":\"t\"" : ",\"s\":\"p\"");
    g_string_append_c(text, '}');
    timeline->has_events = TRUE;
}

static void
write_name(Timeline *timeline, const TraceProcess *process, int64_t tid, const char *name)
{
    g_autofree char *event = describe("M", "__metadata", tid != 0 ? "thread_name" : "process_name",
                                      &(TspValue)TSP_TEXT("name", name), 1);
    place(timeline, event, process, tid, (Span){0});
}

static TraceProcess *
find_process(Timeline *timeline, int64_t rank)
{
    TraceProcess *process = g_hash_table_lookup(timeline->processes, &rank);
    if (process != NULL)
        return process;
    /* Process 0 would be taken for the kernel's idle task. */
    process = g_memdup2(&(TraceProcess){rank, CLAMP(rank, 0, 999998) + 1}, sizeof *process);
    g_hash_table_insert(timeline->processes, &process->rank, process);
    g_autofree char *name = g_strdup_printf("rank %" PRId64, rank);
    write_name(timeline, process, 0, name);
    return process;
}

/* Each machine has its own clock. The trace lets them all start together. */
static int64_t
on_trace_clock(Timeline *timeline, TraceProcess *process, int64_t time)
{
    time = CLAMP(time, 0, LATEST_NS);
    if (!process->has_clock) {
        const char *machine = process->machine ?: "";
        if (g_hash_table_size(timeline->shifts) == 0)
            timeline->start = time < 2 * EPOCH_NS ? time : EPOCH_NS;
        const int64_t *known = g_hash_table_lookup(timeline->shifts, machine);
        process->shift = known != NULL ? *known : timeline->start - time;
        g_hash_table_insert(timeline->shifts, g_strdup(machine),
                            g_memdup2(&process->shift, sizeof process->shift));
        process->has_clock = TRUE;
    }
    int64_t shifted = CLAMP(time + process->shift, 0, LATEST_NS);
    process->now = MAX(process->now, shifted);
    return shifted;
}

static Track *
find_track(Timeline *timeline, const TspOp *op, const char *name)
{
    g_autofree char *key = g_strdup_printf("%" PRId64 " %s", op->rank, name);
    Track *track = g_hash_table_lookup(timeline->tracks, key);
    if (track == NULL)
        g_hash_table_insert(timeline->tracks, g_steal_pointer(&key), track = track_new());
    return track;
}

/*
 * The device's clock is tied to the host's by one fact: no op starts there before it was submitted.
 * Where the host's times are unknown, ops that overlap are taken to follow each other.
 */
static Span
device_span(Track *track, const TspOp *op, const Span *submitted)
{
    int64_t begin = CLAMP(op->device_begin, 0, LATEST_NS);
    int64_t length = CLAMP(op->device_end, begin, LATEST_NS) - begin;
    int64_t earliest = submitted != NULL ? submitted->begin : track->end;
    gboolean shares_clock = submitted != NULL && begin >= earliest && begin <= submitted->end;
    if (!track->is_aligned)
        track->offset = shares_clock ? 0 : earliest - begin;
    track->is_aligned = TRUE;
    track->offset = MAX(track->offset, earliest - begin);
    begin = MIN(begin + track->offset, LATEST_NS);
    return (Span){begin, begin + length};
}

static char *
describe_op(const TspOp *op, const OpenSlice *slice, const char *phase, const char *category)
{
    g_autofree char *source =
        op->file != NULL ? g_strdup_printf("%s:%" PRId64, op->file, op->line) : NULL;
    g_autoptr(GArray) attributes = g_array_new(FALSE, FALSE, sizeof(TspValue));
    for (size_t i = 0; i < op->attributes.count; i++) {
        /* Attributes that start with `$` are internal to capture. */
        if (!g_str_has_prefix(op->attributes.items[i].key ?: "", "$"))
            g_array_append_vals(attributes, &op->attributes.items[i], 1);
    }
    const TspValue all[] = {
        TSP_INT("step", op->step),
        TSP_INT("call", op->call),
        TSP_TEXT("type", op->type),
        TSP_TEXT("inputs", slice->shapes[TSP_INPUT]->str),
        TSP_TEXT("outputs", slice->shapes[TSP_OUTPUT]->str),
        TSP_TEXT("source", source),
        TSP_MAP("attributes", (const TspValue *)(void *)attributes->data, attributes->len),
    };
    TspValue args[G_N_ELEMENTS(all)];
    size_t count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
        if (all[i].type == TSP_VALUE_INT || all[i].count > 0 || (all[i].text ?: "")[0] != '\0')
            args[count++] = all[i];
    }
    return describe(phase, category, op->name, args, count);
}

/* Returns its row. `submitted` is optional. `span` is filled in for the device. */
static int64_t
add_slice(Timeline *timeline, const TspOp *op, const OpenSlice *slice, gboolean on_device,
          const Span *submitted, Span *span)
{
    const TraceProcess *process = find_process(timeline, op->rank);
    const TspValue *queue = tsp_value_get(&op->attributes, "queue");
    g_autofree char *name =
        queue->type == TSP_VALUE_INT
            ? g_strdup_printf("%squeue %" PRId64, on_device ? "" : "calls for ", queue->integer)
            : g_strdup_printf("%s %" PRIu64, on_device ? "queue" : "thread", op->thread);
    Track *track = find_track(timeline, op, name);
    if (on_device)
        *span = device_span(track, op, submitted);
    int64_t *tid = track_place(track, *span, op->parent == 0);
    if (*tid == 0)
        write_name(timeline, process, *tid = ++timeline->last_tid, name);
    g_autofree char *event = describe_op(op, slice, "X", on_device ? "device" : "host");
    place(timeline, event, process, *tid, *span);
    return *tid;
}

static void
end_op(Timeline *timeline, const TspOp *op, const OpenSlice *slice)
{
    TraceProcess *process = find_process(timeline, op->rank);
    gboolean on_host = op->host_end != 0, on_device = op->device_end != 0;
    Span host = {0}, shown = {process->now, process->now};
    int64_t tid = 0;
    if (on_host) {
        host.begin = on_trace_clock(timeline, process, op->host_begin);
        host.end = on_trace_clock(timeline, process, MAX(op->host_end, op->host_begin));
        shown = host;
        tid = add_slice(timeline, op, slice, FALSE, NULL, &shown);
    }
    if (on_device)
        tid = add_slice(timeline, op, slice, TRUE, on_host ? &host : NULL, &shown);
    process->now = on_host ? process->now : MAX(process->now, shown.end);
    if (!on_host && !on_device && (op->host_begin != 0 || slice->findings->len > 0)) {
        g_autofree char *event = describe_op(op, slice, "i", "unfinished");
        place(timeline, event, process, 0, shown);
    }
    for (guint i = 0; i < slice->findings->len; i++)
        place(timeline, slice->findings->pdata[i], process, tid, shown);
}

static void
add_counters(Timeline *timeline, const MemoryLevel *level, int64_t time)
{
    const TspValue args[] = {
        TSP_UINT(level->is_sampled ? "allocated" : "buffers", level->allocated),
        TSP_UINT("reserved", level->reserved)};
    g_autofree char *event = describe("C", "memory", level->name, args, 1 + (level->reserved > 0));
    TraceProcess *process = find_process(timeline, level->rank);
    int64_t at = time != 0 ? on_trace_clock(timeline, process, time) : process->now;
    place(timeline, event, process, 0, (Span){at});
}

/* A trace that starts in the middle of a run begins with what is in use by then. */
static void
add_earlier_counters(Timeline *timeline, const TspOp *op)
{
    if (timeline->has_levels || op->host_end == 0)
        return;
    timeline->has_levels = TRUE;
    GHashTableIter levels;
    g_hash_table_iter_init(&levels, timeline->levels->by_key);
    for (void *level; g_hash_table_iter_next(&levels, NULL, &level);)
        add_counters(timeline, level,
                     ((MemoryLevel *)level)->rank == op->rank ? op->host_begin : 0);
}

static void
add_finding(Timeline *timeline, const TspFinding *finding, OpenSlice *slice)
{
    const char *severity = format_severity(finding->severity);
    g_autofree char *name = g_strconcat(severity, ": ", finding->kind, NULL);
    const TspValue args[] = {TSP_TEXT("message", finding->message),
                             TSP_TEXT("op", finding->op != NULL ? finding->op->name : ""),
                             TSP_TEXT("tensor", finding->tensor ?: "")};
    g_autofree char *event = describe("i", "finding", name, args, G_N_ELEMENTS(args));
    if (slice != NULL) {
        g_ptr_array_add(slice->findings, g_steal_pointer(&event));
        return;
    }
    const TraceProcess *process = find_process(
        timeline, finding->op != NULL ? finding->op->rank
                                      : tsp_value_get(&finding->details, "rank")->integer);
    place(timeline, event, process, 0, (Span){process->now});
}

static void
note_machine(Timeline *timeline, const TspValue *values)
{
    TraceProcess *process = find_process(timeline, tsp_value_get(values, "rank")->integer);
    if (process->machine == NULL)
        process->machine = g_strdup(tsp_value_get(values, "host")->text);
}

static int
flush(Timeline *timeline)
{
    int status = output_write(timeline->output, timeline->text->str, timeline->text->len);
    g_string_truncate(timeline->text, 0);
    return status;
}

int
timeline_observe(Timeline *timeline, const TspEvent *event)
{
    const TspOp *op = event->op;
    OpenSlice *slice = op != NULL ? g_hash_table_lookup(timeline->slices, &op->id) : NULL;
    if (event->type == TSP_EVENT_OP_BEGIN && op != NULL) {
        slice = g_new(OpenSlice, 1);
        *slice = (OpenSlice){op->id,
                             {g_string_new(NULL), g_string_new(NULL)},
                             g_ptr_array_new_with_free_func(g_free)};
        g_hash_table_replace(timeline->slices, &slice->id, slice);
        if (op->host_begin != 0)
            on_trace_clock(timeline, find_process(timeline, op->rank), op->host_begin);
    } else if (event->type == TSP_EVENT_TENSOR && slice != NULL) {
        shapes_append(slice->shapes[event->tensor->direction == TSP_INPUT], timeline->host,
                      event->tensor);
    } else if (event->type == TSP_EVENT_OP_END && slice != NULL) {
        add_earlier_counters(timeline, op);
        end_op(timeline, op, slice);
        g_hash_table_remove(timeline->slices, &op->id);
    } else if (event->type == TSP_EVENT_MEMORY) {
        add_counters(timeline, timeline->levels->latest, event->memory->time);
    } else if (event->type == TSP_EVENT_FINDING) {
        add_finding(timeline, event->finding, slice);
    } else if (event->type == TSP_EVENT_MEASUREMENT &&
               g_str_equal(event->measurement->name, "process")) {
        note_machine(timeline, &event->measurement->values);
    }
    /* Print nothing until there is an event to show. */
    return timeline->has_events ? flush(timeline) : 0;
}

int
timeline_finish(Timeline *timeline)
{
    g_string_append(timeline->text, "\n]}\n");
    return flush(timeline) ?: output_commit(timeline->output);
}
