#include "plugins/source/mindspore/iteration.h"

#include "lib/base/csv.h"
#include "lib/base/directory.h"
#include "lib/base/names.h"
#include "plugins/source/mindspore/damage.h"
#include "plugins/source/mindspore/markers.h"
#include "plugins/source/mindspore/statistics.h"

#include <errno.h>
#include <inttypes.h>

#define ENTRY(iteration, index) (&g_array_index((iteration)->entries, DumpEntry, index))

void
iteration_free(Iteration *iteration)
{
    g_string_chunk_free(iteration->strings);
    g_array_unref(iteration->entries);
    g_array_unref(iteration->calls);
    g_ptr_array_unref(iteration->rows);
    g_free(iteration);
}

/* A name too long for a file is replaced by a number, and mapping.csv gives the real one. */
static GHashTable *
read_mapping(const TspHost *host, const Iteration *iteration)
{
    GHashTable *mapping = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *path = g_build_filename(iteration->folder->path, "mapping.csv", NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Csv) csv = csv_open(path, &error);
    if (error != NULL)
        host->notice(host, "%s; going on without it", error->message);
    for (const GPtrArray *row; csv != NULL && (row = csv_next(csv)) != NULL;) {
        if (row->len >= 2)
            g_hash_table_insert(mapping, g_string_chunk_insert(iteration->strings, row->pdata[0]),
                                g_string_chunk_insert(iteration->strings, row->pdata[1]));
    }
    return mapping;
}

static gboolean
holds_no_tensor(const char *name)
{
    static const char *const extensions[] = {".csv", ".json", ".txt", ".log", ".md", ".py", NULL};
    return *name == '.' || g_strv_contains(extensions, name + names_stem_length(name));
}

static int
add_file(const TspHost *host, Iteration *iteration, const IterationRequest *request,
         GHashTable *mapping, const char *name)
{
    DumpEntry entry;
    if (!entry_parse(&entry, g_hash_table_lookup(mapping, name) ?: name, iteration->strings)) {
        g_autofree char *path = g_build_filename(iteration->folder->path, name, NULL);
        return damage_report(host, NULL, path, "%s",
                             g_ascii_isdigit(*name) && !g_hash_table_contains(mapping, name)
                                 ? "it is not in mapping.csv, so its op is unknown"
                                 : "this is not the name of a MindSpore dump file");
    }
    entry.file = g_string_chunk_insert(iteration->strings, name);
    if (entry.form == FORM_MARKER)
        markers_add(request->markers, &entry);
    else
        g_array_append_val(iteration->entries, entry);
    return 0;
}

static int
compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int
add_files(const TspHost *host, Iteration *iteration, const IterationRequest *request)
{
    const char *path = iteration->folder->path;
    g_autoptr(GPtrArray) names = directory_list(path);
    if (names == NULL)
        return damage_report(host, NULL, NULL, "%s: %s", path, g_strerror(errno));
    for (guint i = names->len; i-- > 0;) {
        if (holds_no_tensor(names->pdata[i]) ||
            (request->only_file != NULL && !g_str_equal(request->only_file, names->pdata[i])))
            g_ptr_array_remove_index_fast(names, i);
    }
    g_ptr_array_sort(names, compare_names);

    g_autoptr(GHashTable) mapping = read_mapping(host, iteration);
    for (guint i = 0; i < names->len; i++) {
        if (add_file(host, iteration, request, mapping, names->pdata[i]) < 0)
            return -1;
    }
    return 0;
}

/* A slot of -1 stands for all that a raw file holds. */
static char *
tensor_key(const DumpEntry *entry, const char *name, gboolean whole_op)
{
    return node_flatten(g_strdup_printf("%d:%d:%s", whole_op ? 0 : (int)entry->direction,
                                        whole_op ? -1 : entry->slot, name));
}

static char *
task_key(const DumpEntry *entry)
{
    return g_strdup_printf("%" PRId64 ".%" PRId64 ".%" PRId64 ".%s", entry->task, entry->stream,
                           entry->timestamp, entry->type);
}

static gboolean
has_taken(GHashTable *keys, char *taken)
{
    g_autofree char *key = taken;
    return g_hash_table_contains(keys, key);
}

/* A row may describe a file that is there too, and a raw file may have been converted to .npy. */
static gboolean
is_repeat(GHashTable *keys, const DumpEntry *entry)
{
    if (entry->form != FORM_ROW)
        return entry->form == FORM_RAW && has_taken(keys, task_key(entry));
    return has_taken(keys, tensor_key(entry, entry->name, FALSE)) ||
           has_taken(keys, tensor_key(entry, entry->name, TRUE));
}

static void
keep_wanted(Iteration *iteration, const IterationRequest *request)
{
    gboolean may_repeat = FALSE;
    for (guint i = 0; i < iteration->entries->len; i++)
        may_repeat |=
            ENTRY(iteration, i)->form == FORM_ROW || ENTRY(iteration, i)->form == FORM_RAW;
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; may_repeat && i < iteration->entries->len; i++) {
        const DumpEntry *entry = ENTRY(iteration, i);
        if (entry->form != FORM_ROW)
            g_hash_table_add(keys, tensor_key(entry, entry->name, entry->form == FORM_RAW));
        if (entry->form == FORM_NPY)
            g_hash_table_add(keys, task_key(entry));
    }

    guint kept = 0;
    for (guint i = 0; i < iteration->entries->len; i++) {
        const DumpEntry *entry = ENTRY(iteration, i);
        markers_claim(request->markers, entry);
        if (!is_repeat(keys, entry) &&
            (request->is_wanted == NULL || request->is_wanted(request->context, entry)))
            *ENTRY(iteration, kept++) = *entry;
    }
    g_array_set_size(iteration->entries, kept);
}

static int
compare_places(const DumpEntry *left, const DumpEntry *right)
{
    return COMPARE(left->form == FORM_RAW, right->form == FORM_RAW)
               ?: COMPARE(right->direction, left->direction)
               ?: COMPARE(left->slot, right->slot);
}

static int
compare_ops(const DumpEntry *left, const DumpEntry *right)
{
    return strcmp(left->name, right->name) ?: strcmp(left->type, right->type);
}

static int
compare_by_tensor(const void *a, const void *b)
{
    const DumpEntry *left = a, *right = b;
    return compare_ops(left, right)
               ?: compare_places(left, right)
               ?: COMPARE(left->timestamp, right->timestamp);
}

static int
compare_by_call(const void *a, const void *b)
{
    const DumpEntry *left = a, *right = b;
    return compare_ops(left, right) ?: COMPARE(left->call, right->call) ?: compare_places(a, b);
}

/* Each file has a timestamp of its own, so the nth file of a tensor belongs to the nth call. */
static void
gather_calls(Iteration *iteration)
{
    g_array_sort(iteration->entries, compare_by_tensor);
    for (guint i = 1; i < iteration->entries->len; i++) {
        DumpEntry *entry = ENTRY(iteration, i), *before = entry - 1;
        if (compare_ops(before, entry) == 0 && compare_places(before, entry) == 0)
            entry->call = before->call + 1;
    }
    g_array_sort(iteration->entries, compare_by_call);

    for (guint i = 0; i < iteration->entries->len; i++) {
        const DumpEntry *entry = ENTRY(iteration, i);
        if (i == 0 || compare_ops(entry - 1, entry) != 0 || entry[-1].call != entry->call ||
            entry->form == FORM_RAW)
            g_array_append_val(iteration->calls,
                               ((DumpCall){entry, .timestamp = entry->timestamp}));
        DumpCall *call = &g_array_index(iteration->calls, DumpCall, iteration->calls->len - 1);
        call->count++;
        call->timestamp = MIN(call->timestamp, entry->timestamp);
    }
}

static int
compare_calls(const void *a, const void *b)
{
    const DumpCall *left = a, *right = b;
    for (size_t i = 0; i < G_N_ELEMENTS(left->keys); i++) {
        if (left->keys[i] != right->keys[i])
            return COMPARE(left->keys[i], right->keys[i]);
    }
    return names_compare_natural(left->entries->name, right->entries->name);
}

/*
 * Sorts by the execution order. That lists an op in a loop only once, so loops go by timestamp. So
 * do parameters and renumbered ops: each follows the listed ops that were dumped before it.
 */
static void
sort_calls(GArray *calls)
{
    gboolean loops = FALSE, all_timed = TRUE, clock_moves = calls->len == 1;
    DumpCall *all = (DumpCall *)(void *)calls->data, *end = all + calls->len;
    for (DumpCall *call = all; call < end; call++) {
        const DumpEntry *entry = call->entries;
        loops |= entry->call > 0;
        all_timed &= call->timestamp >= 0;
        clock_moves |= call->timestamp != all->timestamp;
        const int64_t keys[] = {0, call->timestamp, entry->position < 0, entry->line, entry->call};
        memcpy(call->keys, keys, sizeof call->keys);
    }
    g_array_sort(calls, compare_calls);

    gboolean by_clock = loops && all_timed && clock_moves;
    int64_t reached = -1;
    for (DumpCall *call = all; call < end; call++) {
        int64_t position = call->entries->position;
        reached = MAX(reached, position);
        call->keys[0] = by_clock               ? 0
                        : position >= 0        ? position
                        : call->timestamp >= 0 ? reached
                                               : G_MAXINT64;
        call->ordered = position >= 0 || call->entries->form == FORM_ROW ||
                        (call->timestamp >= 0 && clock_moves);
    }
    g_array_sort(calls, compare_calls);
}

Iteration *
iteration_read(const TspHost *host, const DumpFolder *folder, Orders *orders,
               const IterationRequest *request)
{
    g_autoptr(Iteration) iteration = g_new(Iteration, 1);
    *iteration = (Iteration){
        folder, g_string_chunk_new(1 << 14), g_array_new(FALSE, FALSE, sizeof(DumpEntry)),
        g_array_new(FALSE, FALSE, sizeof(DumpCall)), g_ptr_array_new_with_free_func(g_free)};
    const char *only = request->only_file;
    g_autofree char *table = g_build_filename(folder->path, only ?: "statistic.csv", NULL);
    if (add_files(host, iteration, request) < 0 ||
        ((only == NULL || g_str_has_suffix(only, ".csv")) &&
         statistics_read(host, table, iteration->strings, iteration->entries, iteration->rows) < 0))
        return NULL;

    for (guint i = 0; i < iteration->entries->len; i++)
        orders_place(orders, folder, ENTRY(iteration, i));
    keep_wanted(iteration, request);
    gather_calls(iteration);
    if (iteration->calls->len > 0)
        sort_calls(iteration->calls);
    return g_steal_pointer(&iteration);
}
