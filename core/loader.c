#include "core/loader.h"

#include "core/error.h"
#include "core/paths.h"
#include "lib/base/names.h"

#include <dlfcn.h>

static GHashTable *loaded; /* By path. */
G_LOCK_DEFINE_STATIC(loaded);

const char *
plugin_kind_name(TspPluginKind kind)
{
    return kind == TSP_KIND_BACKEND ? "backend" : kind == TSP_KIND_SOURCE ? "source" : "analysis";
}

static GPtrArray *
search_folders(void)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    const char *variable = g_getenv("TENSPECT_PLUGIN_PATH");
    g_auto(GStrv) entries = g_strsplit(variable != NULL ? variable : "", ":", -1);
    /* An empty entry does not mean the current folder, as it would in PATH. */
    for (char **entry = entries; *entry != NULL; entry++) {
        if (**entry != '\0')
            g_ptr_array_add(folders, g_canonicalize_filename(*entry, NULL));
    }
    g_ptr_array_add(folders, g_strdup(paths_get()->plugins));
    return folders;
}

static int
compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *
plugin_names(TspPluginKind kind)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *prefix = g_strconcat(plugin_kind_name(kind), "-", NULL);
    g_autoptr(GPtrArray) folders = search_folders();
    for (guint i = 0; i < folders->len; i++) {
        g_autoptr(GDir) folder = g_dir_open(folders->pdata[i], 0, NULL);
        for (const char *file; folder != NULL && (file = g_dir_read_name(folder)) != NULL;) {
            if (!g_str_has_prefix(file, prefix) || !g_str_has_suffix(file, ".so"))
                continue;
            g_autofree char *name =
                g_strndup(file + strlen(prefix), strlen(file) - strlen(prefix) - strlen(".so"));
            if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
                g_ptr_array_add(names, g_steal_pointer(&name));
        }
    }
    g_ptr_array_sort(names, compare_names);
    return names;
}

char *
plugin_path(TspPluginKind kind, const char *name)
{
    if (strchr(name, '/') != NULL)
        return NULL;
    g_autoptr(GPtrArray) folders = search_folders();
    for (guint i = 0; i < folders->len; i++) {
        g_autofree char *path =
            g_strdup_printf("%s/%s-%s.so", (char *)folders->pdata[i], plugin_kind_name(kind), name);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static const char *
missing_callback(const TspPlugin *table)
{
#define REQUIRE(for_kind, member)                                                                  \
    if (table->kind == (for_kind) && table->member == NULL)                                        \
    return #member
    REQUIRE(TSP_KIND_ANALYSIS, event);
    REQUIRE(TSP_KIND_SOURCE, probe);
    REQUIRE(TSP_KIND_SOURCE, next);
    REQUIRE(TSP_KIND_BACKEND, devices);
    REQUIRE(TSP_KIND_BACKEND, compile);
    REQUIRE(TSP_KIND_BACKEND, allocate);
    REQUIRE(TSP_KIND_BACKEND, upload);
    REQUIRE(TSP_KIND_BACKEND, download);
    REQUIRE(TSP_KIND_BACKEND, launch);
    REQUIRE(TSP_KIND_BACKEND, wait);
#undef REQUIRE
    return NULL;
}

static gboolean
read_descriptor(void *library, TspPluginKind kind, const char *name, TspPlugin *table,
                GError **error)
{
    const TspPlugin *declared = dlsym(library, "tsp_plugin");
    if (declared == NULL)
        return fail(error, "not a Tenspect plugin: it does not export tsp_plugin");

    /* A newer layout is refused, because skipping what we do not know could hide a finding. */
    if (declared->abi_major != TSP_ABI_MAJOR || declared->abi_minor > TSP_ABI_MINOR ||
        declared->size > sizeof *table || declared->size < offsetof(TspPlugin, summary))
        return fail(error,
                    "built for another ABI (%u.%u, a descriptor of %u bytes; this is %d.%d, %zu "
                    "bytes); rebuild it with this release's headers",
                    declared->abi_major, declared->abi_minor, declared->size, TSP_ABI_MAJOR,
                    TSP_ABI_MINOR, sizeof *table);
    memcpy(table, declared, declared->size);

    if (table->name == NULL)
        return fail(error, "the plugin has no name");
    if (table->kind != kind || !g_str_equal(table->name, name))
        return fail(error, "it declares the %s '%s', so it must be named %s-%s.so",
                    plugin_kind_name(table->kind), table->name, plugin_kind_name(table->kind),
                    table->name);
    if (missing_callback(table) != NULL)
        return fail(error, "the plugin lacks the callback '%s'", missing_callback(table));
    return TRUE;
}

static Plugin *
open_library(const char *path, TspPluginKind kind, const char *name, GError **error)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        const char *reason = dlerror();
        /* The message starts with the file at fault. Another file is a vendor's library. */
        if (g_str_has_prefix(reason, path))
            fail(error, "%s: not a Tenspect plugin%s", path, reason + strlen(path));
        else
            g_set_error(error, CORE_ERROR,
                        kind == TSP_KIND_BACKEND ? ERROR_UNAVAILABLE : ERROR_FAILED,
                        "%s needs a library that is missing: %s", path, reason);
        return NULL;
    }

    g_autofree Plugin *plugin = g_new0(Plugin, 1);
    if (!read_descriptor(library, kind, name, &plugin->table, error)) {
        g_prefix_error(error, "%s: ", path);
        dlclose(library);
        return NULL;
    }
    plugin->path = g_strdup(path);
    return g_steal_pointer(&plugin);
}

const Plugin *
plugin_load_file(const char *path, TspPluginKind kind, const char *name, GError **error)
{
    G_LOCK(loaded);
    if (loaded == NULL)
        loaded = g_hash_table_new(g_str_hash, g_str_equal);
    Plugin *plugin = g_hash_table_lookup(loaded, path);
    if (plugin == NULL && (plugin = open_library(path, kind, name, error)) != NULL)
        g_hash_table_insert(loaded, plugin->path, plugin);
    G_UNLOCK(loaded);
    return plugin;
}

const Plugin *
plugin_load(TspPluginKind kind, const char *name, GError **error)
{
    g_autofree char *path = plugin_path(kind, name);
    if (path != NULL)
        return plugin_load_file(path, kind, name, error);

    g_autoptr(GPtrArray) names = plugin_names(kind);
    g_autofree char *hint = names_suggest(name, names);
    fail(error, "unknown %s plugin '%s' (no %s-%s.so is installed or in TENSPECT_PLUGIN_PATH)%s",
         plugin_kind_name(kind), name, plugin_kind_name(kind), name, hint);
    return NULL;
}
