#include "plugins/source/ninodes/records.h"

#include "lib/base/directory.h"
#include "lib/base/names.h"
#include "lib/files/contents.h"

#include <math.h>

enum {
    DEEPEST_FOLDER = 2, /* As in test_data/captured/flux_1024x1024. */
    NANOSECONDS_IN_MS = 1000000,
    MOST_ATTRIBUTES = 256
};

static void
record_free(void *data)
{
    NodeRecord *record = data;
    g_free(record->path);
    g_free(record->workflow);
    g_free(record->base);
    g_free(record->node);
    g_free(record);
}

static void
classify(NodeRecord *record)
{
    static const char *const marks[] = {"_input", "_output", "timing_", "memory_"};
    const char *base = record->base;
    for (RecordKind kind = RECORD_INPUT; kind < RECORD_OTHER; kind++) {
        gboolean is_suffix = kind <= RECORD_OUTPUT;
        size_t length = strlen(marks[kind]);
        if (is_suffix ? g_str_has_suffix(base, marks[kind]) : g_str_has_prefix(base, marks[kind])) {
            record->kind = kind;
            record->node = g_strndup(base + (is_suffix ? 0 : length), strlen(base) - length);
            return;
        }
    }
    record->kind = RECORD_OTHER;
    record->node = g_strdup(base);
}

/* From BASE_MILLISECONDS.pkl, or else NULL. */
static NodeRecord *
record_new(const char *path, const char *workflow, const char *name)
{
    const char *last = strrchr(name, '_');
    char *end = NULL;
    guint64 time =
        last != NULL && g_ascii_isdigit(last[1]) ? g_ascii_strtoull(last + 1, &end, 10) : 0;
    if (end == NULL || !g_str_equal(end, ".pkl") || time > G_MAXINT64 / NANOSECONDS_IN_MS)
        return NULL;
    NodeRecord *record = g_new(NodeRecord, 1);
    *record = (NodeRecord){.path = g_strdup(path),
                           .workflow = g_strdup(workflow),
                           .base = g_strndup(name, last - name),
                           .time = (int64_t)time * NANOSECONDS_IN_MS};
    classify(record);
    return record;
}

static gboolean
is_note(const char *name)
{
    static const char *const extensions[] = {"",     ".md",  ".txt", ".log", ".json",
                                             ".png", ".jpg", ".py",  ".sh",  NULL};
    const char *extension = name + names_stem_length(name);
    return g_strv_contains(extensions, extension) && (*extension != '\0' || g_ascii_isupper(*name));
}

static gboolean
list_below(NodeRecords *records, const char *top, const char *relative, int depth)
{
    g_autofree char *folder = g_build_filename(top, relative, NULL);
    g_autoptr(GPtrArray) names = depth <= DEEPEST_FOLDER ? directory_list(folder) : NULL;
    gboolean is_capture = names != NULL;
    for (guint i = 0; is_capture && i < names->len; i++) {
        const char *name = names->pdata[i];
        if (name[0] == '.')
            continue;
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *below = key_join(relative, name);
        NodeRecord *record = record_new(path, relative, name);
        if (record != NULL)
            g_ptr_array_add(records->records, record);
        else if (g_file_test(path, G_FILE_TEST_IS_DIR))
            is_capture = list_below(records, top, below, depth + 1);
        else if (is_note(name))
            g_ptr_array_add(records->strays, g_steal_pointer(&below));
        else
            is_capture = FALSE;
    }
    return is_capture;
}

static int
compare_records(const void *a, const void *b)
{
    const NodeRecord *left = *(NodeRecord *const *)a, *right = *(NodeRecord *const *)b;
    if (left->time != right->time)
        return left->time < right->time ? -1 : 1;
    return (int)left->kind - (int)right->kind ?: strcmp(left->path, right->path);
}

NodeRecords *
records_list(const char *folder)
{
    g_autoptr(NodeRecords) records = g_new(NodeRecords, 1);
    *records = (NodeRecords){g_ptr_array_new_with_free_func(record_free),
                             g_ptr_array_new_with_free_func(g_free)};
    if (!list_below(records, folder, "", 0))
        return NULL;
    g_ptr_array_sort(records->records, compare_records);
    return g_steal_pointer(&records);
}

void
records_free(NodeRecords *records)
{
    g_ptr_array_unref(records->records);
    g_ptr_array_unref(records->strays);
    g_free(records);
}

Pickle *
record_read(const NodeRecord *record, GError **error)
{
    g_autoptr(Blob) file = blob_open(record->path, error);
    Pickle *pickle = file != NULL ? pickle_read(file, 0, error) : NULL;
    if (pickle != NULL && pickle->end < blob_size(file)) {
        (void)refuse(error, "something follows the pickle");
        g_clear_pointer(&pickle, pickle_free);
    }
    return pickle;
}

gboolean
record_has_envelope(const Pickle *pickle)
{
    return py_get(pickle->root, "data")->type != PY_NONE &&
           py_get(pickle->root, "timestamp")->type != PY_NONE;
}

const PyObject *
record_field(const Pickle *pickle, const char *key)
{
    const PyObject *data = py_get(pickle->root, "data");
    return py_get(py_pairs(data) != NULL ? data : pickle->root, key);
}

int64_t
record_time(const PyObject *seconds)
{
    double number = seconds->type == PY_INT    ? (double)seconds->integer
                    : seconds->type == PY_REAL ? seconds->real
                                               : -1;
    /* Rounded to the microsecond, the precision of a double for a time since 1970. */
    return number >= 0 && number < 4e9 ? llround(number * 1e6) * 1000 : -1;
}

static gboolean
convert_scalar(const PyObject *object, TspValue *value, GPtrArray *texts)
{
    if (g_str_equal(py_called(object), "torch.device"))
        object = py_item(py_item(object, CALL_ARGUMENTS), 0);
    if (object->type == PY_TEXT || object->type == PY_GLOBAL) {
        *value = (TspValue)TSP_TEXT(NULL, g_strdup(object->text));
        g_ptr_array_add(texts, (char *)value->text);
    } else if (object->type == PY_INT) {
        *value = (TspValue)TSP_INT(NULL, object->integer);
    } else if (object->type == PY_BOOL) {
        *value = (TspValue)TSP_FLAG(NULL, object->integer);
    } else if (object->type == PY_REAL) {
        *value = (TspValue)TSP_REAL(NULL, object->real);
    } else {
        *value = (TspValue)TSP_NONE(NULL);
    }
    return value->type != TSP_VALUE_NONE;
}

static gboolean
convert(const PyObject *object, TspValue *value, GPtrArray *texts)
{
    if (g_str_equal(py_called(object), "torch.Size"))
        object = py_item(py_item(object, CALL_ARGUMENTS), 0);
    if ((object->type != PY_TUPLE && object->type != PY_LIST) || object->count > TSP_MAX_DIMS)
        return convert_scalar(object, value, texts);
    TspValue *items = g_new(TspValue, object->count);
    g_ptr_array_add(texts, items);
    for (size_t i = 0; i < object->count; i++)
        convert_scalar(object->items[i], &items[i], texts);
    *value = (TspValue)TSP_LIST(NULL, items, object->count);
    return TRUE;
}

void
record_add_attributes(const PyObject *dict, GArray *values, GPtrArray *texts)
{
    const PyObject *pairs = py_pairs(dict);
    for (size_t i = 0; pairs != NULL && i < pairs->count && values->len < MOST_ATTRIBUTES; i += 2) {
        const char *key = pairs->items[i]->text;
        TspValue known = TSP_MAP(NULL, (TspValue *)(void *)values->data, values->len), value;
        if (*key == '\0' || tsp_value_get(&known, key)->type != TSP_VALUE_NONE ||
            !convert(pairs->items[i + 1], &value, texts))
            continue;
        value.key = g_strdup(key);
        g_ptr_array_add(texts, (char *)value.key);
        g_array_append_val(values, value);
    }
}
