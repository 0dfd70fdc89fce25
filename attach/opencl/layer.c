#include "attach/opencl/layer.h"

enum {
    MOST_NOTES = 5 /* Of one kind, so that none crowds out the others. */
};

cl_icd_dispatch next;
LayerSettings settings;

static GMutex mutex;

void
layer_lock(void)
{
    g_mutex_lock(&mutex);
}

void
layer_unlock(void)
{
    g_mutex_unlock(&mutex);
}

void *
layer_find(GHashTable *table, const void *key)
{
    layer_lock();
    void *box = g_hash_table_lookup(table, key);
    box = box != NULL ? g_atomic_rc_box_acquire(box) : NULL;
    layer_unlock();
    return box;
}

void
layer_insert(GHashTable *table, void *key, void *value)
{
    layer_lock();
    g_hash_table_insert(table, key, value);
    layer_unlock();
}

void
layer_note(const char *format, ...)
{
    static GHashTable *said, *counts;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    layer_lock();
    said = said ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    counts = counts ?: g_hash_table_new(NULL, NULL);
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, format));
    gboolean is_new = count <= MOST_NOTES && g_hash_table_add(said, g_strdup(text));
    if (is_new)
        g_hash_table_insert(counts, (void *)format, GUINT_TO_POINTER(count + 1));
    layer_unlock();
    g_autofree char *last = is_new && count == MOST_NOTES
                                ? g_strconcat(text, " (more like this are not listed)", NULL)
                                : NULL;
    if (is_new)
        tsp_notice(last ?: text);
}

void
layer_emit(const TspFinding *finding)
{
    tsp_emit(&(TspEvent){TSP_EVENT_FINDING, .finding = finding});
}

void
layer_gap(const TspOp *op, const char *format, ...)
{
    static GHashTable *said;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    layer_lock();
    said = said ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    gboolean is_new = g_hash_table_add(said, g_strdup(text));
    layer_unlock();
    const TspValue reason = TSP_TEXT("reason", "unseen");
    if (is_new)
        layer_emit(&(TspFinding){.kind = "incomplete",
                                 .severity = TSP_WARNING,
                                 .message = text,
                                 .op = op,
                                 .details = TSP_MAP(NULL, &reason, 1)});
}
