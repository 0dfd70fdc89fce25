#include "plugins/source/mindspore/markers.h"

#include "lib/base/directory.h"
#include "plugins/source/mindspore/damage.h"

#include <errno.h>
#include <inttypes.h>

typedef struct {
    gboolean claimed;
    char file[];
} Marker;

static char *
key_of(const DumpEntry *entry)
{
    return g_strdup_printf("%" PRId64 ".%" PRId64, entry->task, entry->stream);
}

GHashTable *
markers_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void
markers_add(GHashTable *markers, const DumpEntry *entry)
{
    g_autofree char *key = key_of(entry);
    if (g_hash_table_contains(markers, key))
        return;
    Marker *marker = g_malloc0(sizeof(Marker) + strlen(entry->file) + 1);
    memcpy(marker->file, entry->file, strlen(entry->file) + 1);
    g_hash_table_insert(markers, g_steal_pointer(&key), marker);
}

int
markers_add_beside(const TspHost *host, GHashTable *markers, const DumpFolder *folder)
{
    if (folder->rank_path == NULL || folder->constants)
        return 0;
    g_autofree char *path =
        g_strdup_printf("%s/debug_files/%" PRId64, folder->rank_path, folder->step);
    g_autoptr(GPtrArray) names = directory_list(path);
    if (names == NULL)
        return errno == ENOENT ? 0 : damage_report(host, NULL, path, "%s", g_strerror(errno));
    g_autoptr(GStringChunk) strings = g_string_chunk_new(1024);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        DumpEntry entry;
        if (entry_parse(&entry, name, strings) && entry.form == FORM_MARKER) {
            entry.file = name;
            markers_add(markers, &entry);
        }
    }
    return 0;
}

gboolean
markers_claim(GHashTable *markers, const DumpEntry *entry)
{
    g_autofree char *key = g_hash_table_size(markers) > 0 ? key_of(entry) : NULL;
    Marker *marker = key != NULL ? g_hash_table_lookup(markers, key) : NULL;
    if (marker != NULL)
        marker->claimed = TRUE;
    return marker != NULL;
}

static int
compare_files(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *
markers_unclaimed(GHashTable *markers)
{
    GPtrArray *files = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, markers);
    for (Marker *marker; g_hash_table_iter_next(&each, NULL, (void **)&marker);) {
        if (!marker->claimed)
            g_ptr_array_add(files, marker->file);
    }
    g_ptr_array_sort(files, compare_files);
    return files;
}
