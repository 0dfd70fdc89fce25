/* Reads a checkpoint that is split over files, through an index such as
 * model.safetensors.index.json. */
#include "lib/base/names.h"
#include "lib/files/file-source.h"
#include "lib/files/json-members.h"
#include "lib/files/safetensors-file.h"
#include "lib/files/torch-file.h"

#define MAP_KEY "weight_map"

static TspProbe
shards_probe(const TspRequest *request)
{
    const char *quoted = "\"" MAP_KEY "\"";
    gboolean has_map = memmem(request->head, request->head_size, quoted, strlen(quoted)) != NULL;
    if (has_map && request_has_extension(request, ".json"))
        return TSP_PROBE_YES;
    return !request->is_folder && (g_str_has_suffix(request->path, ".safetensors.index.json") ||
                                   g_str_has_suffix(request->path, ".bin.index.json"))
               ? TSP_PROBE_MAYBE
               : TSP_PROBE_NO;
}

static gboolean
leaves_folder(const char *relative)
{
    g_auto(GStrv) parts = g_strsplit(relative, "/", -1);
    return g_path_is_absolute(relative) || g_strv_contains((const char *const *)parts, "..");
}

/* Fills a table of each file's name, with the set of its tensors' names. */
static gboolean
take_map(void *files, const char *key, json_object *value, GError **error)
{
    if (!g_str_equal(key, MAP_KEY) || !json_object_is_type(value, json_type_object))
        return TRUE;
    struct json_object_iterator end = json_object_iter_end(value);
    for (struct json_object_iterator at = json_object_iter_begin(value);
         !json_object_iter_equal(&at, &end); json_object_iter_next(&at)) {
        const char *name = json_object_iter_peek_name(&at);
        json_object *place = json_object_iter_peek_value(&at);
        const char *file = json_object_get_string(place);
        if (!json_object_is_type(place, json_type_string) || leaves_folder(file))
            return refuse(error, "the place of '%s' is not a file in the index's folder", name);
        GHashTable *names = g_hash_table_lookup(files, file);
        if (names == NULL) {
            names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
            g_hash_table_insert(files, g_strdup(file), names);
        }
        g_hash_table_add(names, g_strdup(name));
    }
    return TRUE;
}

static gboolean
read_any(Contents *contents, Blob *file, const char *prefix, GError **error)
{
    return (torch_file_recognize(file) ? torch_file_read : safetensors_read)(contents, file, prefix,
                                                                             error);
}

/* Moves a shard's entries to `all`, and adds a problem for each of `names` that it lacks. */
static gboolean
add_shard(Contents *all, const char *path, GHashTable *names, GError **error)
{
    g_autoptr(Contents) shard = contents_new(all->host);
    g_autoptr(GError) problem = NULL;
    if (!contents_read_file(shard, path, read_any, &problem))
        g_array_set_size(shard->entries, 0);
    for (guint i = 0; i < shard->entries->len; i++) {
        Entry *entry = contents_entry(shard, i);
        g_hash_table_remove(names, entry->key);
        g_array_append_val(all->entries, *entry);
        *entry = (Entry){0};
    }
    if (shard->unfinished != NULL && all->unfinished == NULL)
        all->unfinished = g_strdup_printf("%s: %s", path, shard->unfinished);

    g_autofree char *reason = g_strdup_printf(
        "%s: %s", path, problem != NULL ? problem->message : "it lacks this tensor");
    GHashTableIter missing;
    g_hash_table_iter_init(&missing, names);
    for (void *name; g_hash_table_iter_next(&missing, &name, NULL);) {
        if (!contents_add_problem(all, name, reason, error))
            return FALSE;
    }
    return TRUE;
}

static int
compare_names(const void *a, const void *b)
{
    return names_compare_natural(*(char *const *)a, *(char *const *)b);
}

/* In a folder each shard is read as a file of its own, so `all` is NULL, and none may be absent. */
static gboolean
read_index(const char *path, Contents *all, GError **error)
{
    g_autoptr(GHashTable) files =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref);
    g_autoptr(Blob) index = blob_open(path, error);
    if (index == NULL || !json_members(index, "the index", take_map, files, error))
        return FALSE;
    guint count = 0;
    g_autofree char **names = (char **)g_hash_table_get_keys_as_array(files, &count);
    if (count == 0)
        return refuse(error, "the index has no " MAP_KEY " that names files");
    qsort(names, count, sizeof *names, compare_names);

    g_autofree char *folder = g_path_get_dirname(path);
    guint absent = 0, first_absent = 0;
    for (guint i = 0; i < count; i++) {
        g_autofree char *shard = g_build_filename(folder, names[i], NULL);
        if (all != NULL && !add_shard(all, shard, g_hash_table_lookup(files, names[i]), error))
            return FALSE;
        if (all == NULL && !g_file_test(shard, G_FILE_TEST_EXISTS) && absent++ == 0)
            first_absent = i;
    }
    return absent == 0 || refuse(error, "%u of its %u shards %s missing, first %s", absent, count,
                                 absent == 1 ? "is" : "are", names[first_absent]);
}

static int
shards_next(const TspHost *host, void *state, const TspRequest *request)
{
    FileSource *source = state;
    if (source->contents == NULL) {
        g_autoptr(GError) error = NULL;
        source->contents = request->in_folder ? NULL : contents_new(host);
        if (!read_index(request->path, source->contents, &error))
            return host->fail(host, "%s", error->message);
        if (request->in_folder)
            return 0;
        contents_sort_by_key(source->contents);
    }
    return file_source_next(host, source, request, NULL);
}

TSP_SOURCE(.name = "shards", .summary = "reads a sharded checkpoint through its index file",
           FILE_SOURCE_MEMBERS, .probe = shards_probe, .next = shards_next);
