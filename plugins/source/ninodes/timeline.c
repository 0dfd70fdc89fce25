#include "plugins/source/ninodes/timeline.h"

#include "lib/files/file-source.h"

typedef struct {
    NodeTimeline *timeline;
    GHashTable *waiting; /* By workflow and node: calls that have no output yet, oldest first. */
    GHashTable *untimed; /* By node: calls that have no timing yet, oldest first. */
} Matching;

static GQueue *
queue_for(GHashTable *queues, const char *outer, const char *inner)
{
    g_autofree char *key = key_join(outer, inner);
    GQueue *queue = g_hash_table_lookup(queues, key);
    if (queue == NULL)
        g_hash_table_insert(queues, g_steal_pointer(&key), queue = g_queue_new());
    return queue;
}

static NodeCall *
add_call(NodeTimeline *timeline)
{
    NodeCall *call = g_new0(NodeCall, 1);
    g_ptr_array_add(timeline->calls, call);
    return call;
}

static int64_t
first_time(const NodeCall *call)
{
    const NodeRecord *first = call->input ?: call->output;
    return first != NULL ? first->time : call->begin;
}

/*
 * An output belongs to the latest input before it: one still earlier was left by a call that
 * raised. An input of the same millisecond comes second, because it may be the next call's.
 */
static void
match_tensors(Matching *matching, const NodeRecord *record)
{
    GQueue *waiting = queue_for(matching->waiting, record->workflow, record->node);
    NodeCall *call = NULL;
    if (record->kind == RECORD_OUTPUT) {
        while (waiting->length > 1 && first_time(g_queue_peek_nth(waiting, 1)) < record->time)
            g_queue_pop_head(waiting);
        call = g_queue_pop_head(waiting);
    }
    if (call == NULL) {
        call = add_call(matching->timeline);
        g_queue_push_tail(queue_for(matching->untimed, "", record->node), call);
    }
    *(record->kind == RECORD_INPUT ? &call->input : &call->output) = record;
    if (record->kind == RECORD_INPUT)
        g_queue_push_tail(waiting, call);
}

/* A node saves its timing last, so it belongs to the latest call that had begun by then. */
static int
match_timing(const TspHost *host, Matching *matching, const NodeRecord *record)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Pickle) pickle = record_read(record, &error);
    if (pickle == NULL)
        return file_report(host, "unreadable", record->path, error->message);
    int64_t begin = record_time(record_field(pickle, "start_time"));
    int64_t end = record_time(record_field(pickle, "end_time"));
    int64_t duration = record_time(record_field(pickle, "duration"));
    if (duration < 0 && (begin < 0 || end < begin))
        return file_report(host, "unreadable", record->path, "the timing record has no duration");
    duration = duration >= 0 ? duration : end - begin;
    begin = begin >= 0 ? begin : record->time - duration;

    GQueue *untimed = queue_for(matching->untimed, "", record->node);
    while (untimed->length > 1 && first_time(g_queue_peek_nth(untimed, 1)) < record->time)
        g_queue_pop_head(untimed);
    NodeCall *call = g_queue_pop_head(untimed) ?: add_call(matching->timeline);
    call->timing = record;
    call->begin = begin;
    call->end = begin + duration;
    return 0;
}

static void
add_event(NodeTimeline *timeline, TimelineEvent event)
{
    event.position = timeline->events->len;
    g_array_append_val(timeline->events, event);
}

static int
compare_events(const void *a, const void *b)
{
    const TimelineEvent *left = a, *right = b;
    if (left->time != right->time)
        return left->time < right->time ? -1 : 1;
    return left->position < right->position ? -1 : 1;
}

static void
add_events(NodeTimeline *timeline, const NodeRecords *records)
{
    for (guint i = 0; i < timeline->calls->len; i++) {
        NodeCall *call = timeline->calls->pdata[i];
        int64_t begin = first_time(call);
        int64_t end = call->output != NULL ? call->output->time : MAX(begin, call->end);
        add_event(timeline, (TimelineEvent){TIMELINE_BEGIN, begin, .call = call});
        add_event(timeline, (TimelineEvent){TIMELINE_END, end, .call = call});
    }
    for (guint i = 0; i < records->records->len; i++) {
        const NodeRecord *record = records->records->pdata[i];
        if (record->kind == RECORD_MEMORY)
            add_event(timeline, (TimelineEvent){TIMELINE_MEMORY, record->time, .memory = record});
    }
    g_array_sort(timeline->events, compare_events);
}

NodeTimeline *
timeline_new(const TspHost *host, const NodeRecords *records)
{
    NodeTimeline *timeline = g_new(NodeTimeline, 1);
    *timeline = (NodeTimeline){g_ptr_array_new_with_free_func(g_free),
                               g_array_new(FALSE, FALSE, sizeof(TimelineEvent))};
    g_autoptr(GHashTable) waiting =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free);
    g_autoptr(GHashTable) untimed =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free);
    Matching matching = {timeline, waiting, untimed};

    for (guint i = 0; i < records->records->len; i++) {
        const NodeRecord *record = records->records->pdata[i];
        if (record->kind == RECORD_TIMING && match_timing(host, &matching, record) < 0) {
            timeline_free(timeline);
            return NULL;
        }
        if (record->kind != RECORD_TIMING && record->kind != RECORD_MEMORY)
            match_tensors(&matching, record);
    }
    add_events(timeline, records);
    return timeline;
}

void
timeline_free(NodeTimeline *timeline)
{
    g_ptr_array_unref(timeline->calls);
    g_array_unref(timeline->events);
    g_free(timeline);
}
