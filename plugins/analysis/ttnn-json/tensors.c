#include "plugins/analysis/ttnn-json/tensors.h"

#include "lib/ttnn/links.h"
#include "plugins/analysis/ttnn-json/route.h"

#define CONFIG_START "MemoryConfig("

enum {
    MOST_DEVICES = 1 << 16,
    CACHE_BYTES = 8 << 20,
    CACHE_ENTRY_BYTES = 100
};

/* JSON that would otherwise be made many times, as that of a weight which every op reads. */
typedef struct {
    GHashTable *texts;
    size_t bytes;
} Cache;

struct TensorSerializer {
    JsonStream *stream;
    Rows *rows, *records[2];
    Links links;
    GRegex *layout, *shard_spec;
    GArray *placements;
    Cache by_id, by_config;
};

typedef struct {
    int64_t device, address;
    gboolean has_address;
} Placement;

TensorSerializer *
tensors_new(JsonStream *stream)
{
    Report *report = stream->report;
    TensorSerializer tensors = {
        stream,
        rows_new(report, TABLE_TENSORS, NULL),
        {rows_new(report, TABLE_LOCAL, NULL), rows_new(report, TABLE_GLOBAL, NULL)},
        .layout = g_regex_new("memory_layout=([A-Za-z_:]+)", G_REGEX_RAW, 0, NULL),
        .shard_spec = g_regex_new("shard_spec=ShardSpec\\(grid={(\\[.*?\\])},"
                                  "shape={0*(\\d+),\\s*0*(\\d+)},"
                                  "orientation=ShardOrientation::([A-Z_]+),halo=0*(\\d+)\\)",
                                  G_REGEX_RAW, 0, NULL),
        .placements = g_array_new(FALSE, FALSE, sizeof(Placement)),
        .by_id = {g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free)},
        .by_config = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)}};
    links_init(&tensors.links, report);
    return g_memdup2(&tensors, sizeof tensors);
}

void
tensors_free(TensorSerializer *tensors)
{
    rows_free(tensors->rows);
    rows_free(tensors->records[0]);
    rows_free(tensors->records[1]);
    links_clear(&tensors->links);
    g_regex_unref(tensors->layout);
    g_regex_unref(tensors->shard_spec);
    g_array_unref(tensors->placements);
    g_hash_table_unref(tensors->by_id.texts);
    g_hash_table_unref(tensors->by_config.texts);
    g_free(tensors);
}

static void
cache_add(Cache *cache, const void *key, size_t key_size, const char *json)
{
    if (cache->bytes > CACHE_BYTES) {
        g_hash_table_remove_all(cache->texts);
        cache->bytes = 0;
    }
    cache->bytes += key_size + strlen(json) + CACHE_ENTRY_BYTES;
    g_hash_table_insert(cache->texts, g_memdup2(key, key_size), g_strdup(json));
}

static void
put_group(GString *text, const char *before, const GMatchInfo *match, int group, gboolean is_number)
{
    g_autofree char *found = g_match_info_fetch(match, group);
    put(text, before);
    if (is_number)
        g_string_append_printf(text, "%s,", found);
    else
        put_string(text, found, strlen(found));
}

/* The visualizer knows only the oldest spelling of a shard spec, and drops the others. */
static void
parse_memory_config(const TensorSerializer *tensors, GString *text, const char *config)
{
    size_t line = strcspn(config, "\n");
    if (!g_str_has_prefix(config, CONFIG_START) || config[line - 1] != ')' ||
        strlen(config) > line + 1) {
        put(text, "null,");
        return;
    }
    g_autoptr(GMatchInfo) layout = NULL, spec = NULL;
    put(text, "{\"memory_layout\":");
    if (g_regex_match(tensors->layout, config, 0, &layout))
        put_group(text, "", layout, 1, FALSE);
    else
        put(text, "null,");
    if (g_regex_match_full(tensors->shard_spec, config, (gssize)line - 1, 0, 0, &spec, NULL)) {
        put_group(text, "\"shard_spec\":{\"grid\":", spec, 1, FALSE);
        put_group(text, "\"shape\":[", spec, 2, TRUE);
        put_group(text, "", spec, 3, TRUE);
        put_end(text, ']');
        put_group(text, "\"orientation\":", spec, 4, FALSE);
        put_group(text, "\"halo\":", spec, 5, TRUE);
        put_end(text, '}');
    } else {
        put(text, "\"shard_spec\":\"std::nullopt\",");
    }
    put_end(text, '}');
}

static void
put_memory_config(TensorSerializer *tensors, GString *text, const char *config)
{
    put(text, "\"memory_config\":");
    const char *known = g_hash_table_lookup(tensors->by_config.texts, config);
    size_t start = text->len;
    if (known != NULL) {
        put(text, known);
        return;
    }
    parse_memory_config(tensors, text, config);
    cache_add(&tensors->by_config, config, strlen(config) + 1, text->str + start);
}

static int
compare_devices(const void *a, const void *b)
{
    const Placement *left = a, *right = b;
    return (left->device > right->device) - (left->device < right->device);
}

static void
put_device_addresses(TensorSerializer *tensors, GString *text, int64_t id)
{
    Rows *rows = tensors->links.placements;
    GArray *placements = g_array_set_size(tensors->placements, 0);
    for (rows_seek(rows, id); rows_next(rows);) {
        Placement placement = {rows_integer(rows, PLACE_DEVICE), rows_integer(rows, PLACE_ADDRESS),
                               !rows_is_null(rows, PLACE_ADDRESS)};
        if (placement.device < MOST_DEVICES)
            g_array_append_val(placements, placement);
        else
            report_warn(tensors->stream->report, "a device id of %d or more is left out",
                        MOST_DEVICES);
    }
    g_array_sort(placements, compare_devices); /* It is stable. */
    put(text, "\"device_addresses\":[");
    for (int64_t i = 0, length = 0; i < placements->len; i++, length++) {
        const Placement *placement = &g_array_index(placements, Placement, i);
        for (; length < placement->device; length++)
            put(text, "null,");
        if (placement->has_address)
            put_integer(text, placement->address);
        else
            put(text, "null,");
    }
    put_end(text, ']');
}

static void
put_fields(TensorSerializer *tensors, const Rows *row)
{
    GString *text = tensors->stream->text;
    for (int column = TENSOR_SHAPE; column <= TENSOR_BUFFER_TYPE; column++) {
        if (column == TENSOR_CONFIG)
            put_memory_config(tensors, text, rows_text(row, column) ?: "");
        else
            put_member(text, rows_column_name(row, column), row, column);
    }
    put_device_addresses(tensors, text, rows_integer(row, COLUMN_ID));
}

static void
put_description(TensorSerializer *tensors, const Rows *row)
{
    GString *text = tensors->stream->text;
    Links *links = &tensors->links;
    put_member(text, "id", row, COLUMN_ID);
    for (int side = 0; side < 2; side++) {
        const GArray *ids = links_operations(links, side == 0 ? links->consumers : links->producers,
                                             rows_integer(row, COLUMN_ID));
        put(text, side == 0 ? "\"consumers\":[" : "\"producers\":[");
        for (guint i = 0; i < ids->len; i++)
            put_integer(text, g_array_index(ids, int64_t, i));
        put_end(text, ']');
    }
    put_fields(tensors, row);
}

gboolean
tensors_has_comparison(TensorSerializer *tensors, int64_t id)
{
    return rows_find(tensors->records[0], id) || rows_find(tensors->records[1], id);
}

static void
put_comparison(TensorSerializer *tensors, int64_t id)
{
    GString *text = tensors->stream->text;
    gboolean has_any = FALSE;
    put(text, "\"comparison\":");
    for (int scope = 0; scope < 2; scope++) {
        if (!rows_find_last(tensors->records[scope], id))
            continue;
        put(text, has_any ? "" : "{");
        put(text, scope == 0 ? "\"local\":{" : "\"global\":{");
        put_columns(text, tensors->records[scope], 0);
        put_end(text, '}');
        has_any = TRUE;
    }
    if (has_any)
        put_end(text, '}');
    else
        put(text, "null,");
}

void
tensors_put_uses(TensorSerializer *tensors, Rows *uses, gboolean with_comparison)
{
    GString *text = tensors->stream->text;
    put(text, "[");
    for (; rows_next(uses); stream_drain(tensors->stream)) {
        int64_t id = rows_integer(uses, USE_TENSOR);
        const char *known = g_hash_table_lookup(tensors->by_id.texts, &id);
        if (rows_is_null(uses, USE_TENSOR) || (known == NULL && !rows_find(tensors->rows, id))) {
            links_warn_of_unknown(tensors->stream->report, uses);
            continue;
        }
        put(text, "{");
        put_member(text, "operation_id", uses, COLUMN_ID);
        put_member(text, rows_column_name(uses, USE_INDEX), uses, USE_INDEX);
        size_t start = text->len;
        if (known != NULL) {
            put(text, known);
        } else {
            put_description(tensors, tensors->rows);
            cache_add(&tensors->by_id, &id, sizeof id, text->str + start);
        }
        if (with_comparison)
            put_comparison(tensors, id);
        put_end(text, '}');
    }
    put_end(text, ']');
}

void
serialize_tensors(JsonStream *stream, const Route *route)
{
    report_require(stream->report, TABLE_TENSORS);
    g_autoptr(TensorSerializer) tensors = tensors_new(stream);
    g_autoptr(Rows) rows = rows_new(stream->report, TABLE_TENSORS, route->filter);
    put(stream->text, "[");
    for (; rows_next(rows); stream_drain(stream)) {
        put(stream->text, "{");
        put_description(tensors, rows);
        put_comparison(tensors, rows_integer(rows, COLUMN_ID));
        put_end(stream->text, '}');
    }
    put_end(stream->text, ']');
}

void
serialize_tensor(JsonStream *stream, const Route *route)
{
    g_autoptr(Rows) row = route_subject(stream, route, TABLE_TENSORS, "tensor");
    if (stream->report->failed)
        return;
    g_autoptr(TensorSerializer) tensors = tensors_new(stream);
    put(stream->text, "{");
    put_member(stream->text, "tensor_id", row, COLUMN_ID);
    put_fields(tensors, row);
    put_end(stream->text, '}');
}
