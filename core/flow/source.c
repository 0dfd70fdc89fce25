#include "core/flow/source.h"

#include "core/config/options.h"
#include "core/config/scalar.h"
#include "core/error.h"
#include "core/flow/excluded.h"
#include "core/flow/folder.h"
#include "core/flow/stage.h"
#include "core/loader.h"
#include "core/value.h"
#include "lib/base/names.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HEAD_BYTES = 4096,
    STRAYS_NAMED = 3,
    /* Probing a subfolder costs more than reading a small file. Past these, it takes a stray. */
    SUBFOLDERS_PROBED = 256
};

static const TspOption select_options[] = {
    {.name = "ops", .flags = TSP_OPTION_LIST},
    {.name = "ignore", .flags = TSP_OPTION_LIST},
    {.name = "steps", .type = TSP_OPTION_RANGE},
    {.name = "rank", .type = TSP_OPTION_INT, .flags = TSP_OPTION_NONNEGATIVE},
    {.name = "graph", .type = TSP_OPTION_INT, .flags = TSP_OPTION_NONNEGATIVE},
    {0},
};

typedef struct {
    const TspPlugin *reader; /* The source that would read it as a whole, or NULL. */
    gboolean has_gaps;       /* It has been reported for files that only `reader` knows. */
    char path[];
} Subfolder;

struct Source {
    const Node *node;
    Flow *flow;
    char *path;
    TspValue select;
    GPtrArray *names;    /* The plugins to try: the one that was asked for, or all. */
    GHashTable *plugins; /* Those of them that have been loaded, by name. */

    GPtrArray *files; /* Of a folder that no plugin reads as a whole. */
    guint next_file;
    GString *strays;
    guint stray_count;
    GHashTable *subfolders; /* Subfolder, by its path below the source's. */
    GPtrArray *wholes;      /* Those with a reader that are still to be mentioned. */

    /* What is being read. */
    Stage *stage;
    TspRequest request;
    unsigned char head[HEAD_BYTES];
};

static const TspPlugin *
load(Source *source, const char *name, GError **error)
{
    const Plugin *plugin = g_hash_table_lookup(source->plugins, name);
    if (plugin == NULL && (plugin = plugin_load(TSP_KIND_SOURCE, name, error)) != NULL)
        g_hash_table_insert(source->plugins, (char *)plugin->table.name, (Plugin *)plugin);
    return plugin != NULL ? &plugin->table : NULL;
}

static const TspPlugin *
try_load(Source *source, const char *name)
{
    g_autoptr(GError) error = NULL;
    const TspPlugin *plugin = load(source, name, &error);
    if (plugin == NULL)
        run_notice(source->flow->run, "%s", error->message);
    return plugin;
}

static gboolean
lists_extension(const TspPlugin *plugin, const char *extension)
{
    g_auto(GStrv) listed =
        plugin->extensions != NULL ? g_strsplit(plugin->extensions, "|", -1) : NULL;
    return listed != NULL && g_strv_contains((const char *const *)listed, extension);
}

/* Loading and probing cost time, so a plugin that the extension points to may settle it alone. */
static const TspPlugin *
recognize_quickly(Source *source)
{
    const char *extension = source->request.path + names_stem_length(source->request.path);
    if (*extension++ != '.')
        return NULL;
    gboolean is_a_name =
        g_ptr_array_find_with_equal_func(source->names, extension, g_str_equal, NULL);
    for (guint i = 0; i < source->names->len; i++) {
        const char *name = source->names->pdata[i];
        const TspPlugin *plugin =
            !is_a_name || g_str_equal(name, extension) ? try_load(source, name) : NULL;
        if (plugin != NULL && (is_a_name || lists_extension(plugin, extension)) &&
            plugin->probe(&source->request) == TSP_PROBE_YES)
            return plugin;
    }
    return NULL;
}

static const TspPlugin *
recognize(Source *source, gboolean *is_sure)
{
    const TspPlugin *likely = recognize_quickly(source);
    *is_sure = TRUE;
    if (likely != NULL)
        return likely;

    const TspPlugin *unsure = NULL;
    for (guint i = 0; i < source->names->len; i++) {
        const TspPlugin *plugin = try_load(source, source->names->pdata[i]);
        TspProbe answer = plugin != NULL ? plugin->probe(&source->request) : TSP_PROBE_NO;
        if (answer == TSP_PROBE_YES)
            return plugin;
        if (answer == TSP_PROBE_MAYBE && unsure == NULL)
            unsure = plugin;
    }
    *is_sure = FALSE;
    return unsure;
}

/* The source that the user must mean, because no other has one of the options that are set. */
static const TspPlugin *
implied_plugin(Source *source)
{
    for (guint key = 0; source->node->kind == NODE_MAP && key < node_count(source->node); key++) {
        const TspPlugin *owner = NULL;
        guint owners = 0;
        for (guint i = 0; i < source->names->len; i++) {
            const TspPlugin *plugin = try_load(source, source->names->pdata[i]);
            g_autoptr(GPtrArray) known = g_ptr_array_new_with_free_func(g_free);
            options_add_names(plugin != NULL ? plugin->options : NULL, source->node, known);
            if (g_ptr_array_find_with_equal_func(known, node_key(source->node, key)->text,
                                                 g_str_equal, NULL) &&
                owners++ == 0)
                owner = plugin;
        }
        if (owners == 1)
            return owner;
    }
    return NULL;
}

static void
end_file(Source *source)
{
    g_clear_pointer(&source->stage, stage_free);
    g_free((char *)source->request.path);
    g_free((char *)source->request.name);
    source->request = (TspRequest){0};
}

static gboolean
unrecognized(GError **error, const char *reason)
{
    g_set_error_literal(error, CORE_ERROR, ERROR_UNRECOGNIZED, reason);
    return FALSE;
}

static const char *
why_unrecognized(const TspRequest *request)
{
#define UNKNOWN_FORMAT "not a format that an installed source plugin reads"
    if (request->size == 0)
        return "the file is empty";
    if (g_str_has_suffix(request->path, ".yaml") || g_str_has_suffix(request->path, ".yml"))
        return UNKNOWN_FORMAT "; a pipeline is for `tenspect run`";
    return g_str_has_suffix(request->path, ".py") ? UNKNOWN_FORMAT
               "; a program is for `tenspect record`"
                                                  : UNKNOWN_FORMAT;
}

static gboolean
read_head(Source *source, GError **error)
{
    TspRequest *request = &source->request;
    struct stat status;
    if (stat(request->path, &status) != 0)
        return fail(error, "%s", g_strerror(errno));
    request->is_folder = S_ISDIR(status.st_mode);
    if (!request->is_folder && !S_ISREG(status.st_mode))
        return unrecognized(error, "not a regular file; save a pipe's contents to a file first");

    int descriptor = open(request->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail(error, "%s", g_strerror(errno));
    ssize_t got = request->is_folder ? 0 : read(descriptor, source->head, sizeof source->head);
    int code = errno;
    close(descriptor);
    request->size = (uint64_t)status.st_size;
    request->head = source->head;
    request->head_size = (size_t)MAX(got, 0);
    return got >= 0 || fail(error, "%s", g_strerror(code));
}

static Subfolder *
probe_subfolder(Source *source, const char *relative)
{
    g_autofree char *path = g_build_filename(source->path, relative, NULL);
    Subfolder *folder = g_malloc0(sizeof *folder + strlen(path) + 1);
    memcpy(folder->path, path, strlen(path));
    TspRequest request = {.path = path,
                          .is_folder = TRUE,
                          .name = relative,
                          .head = source->head,
                          .select = &source->select};
    for (guint i = 0; folder->reader == NULL && i < source->names->len; i++) {
        const TspPlugin *plugin = try_load(source, source->names->pdata[i]);
        if (plugin != NULL && plugin->probe(&request) == TSP_PROBE_YES)
            folder->reader = plugin;
    }
    if (folder->reader != NULL)
        g_ptr_array_add(source->wholes, folder);
    return folder;
}

/* The outermost folder above the file `relative` that is a run or a dump of its own, or NULL. */
static Subfolder *
find_whole_above(Source *source, const char *relative)
{
    for (const char *slash = relative; (slash = strchr(slash + 1, '/')) != NULL;) {
        g_autofree char *above = g_strndup(relative, slash - relative);
        Subfolder *folder = g_hash_table_lookup(source->subfolders, above);
        if (folder == NULL) {
            folder = probe_subfolder(source, above);
            g_hash_table_insert(source->subfolders, g_steal_pointer(&above), folder);
        }
        if (folder->reader != NULL)
            return folder;
    }
    return NULL;
}

static gboolean
is_prose(const char *path)
{
    static const char *const extensions[] = {".md", ".txt", ".log", ".json", NULL};
    return g_strv_contains(extensions, path + names_stem_length(path));
}

/* `relative` is a file within the source's folder, or NULL for the source's own path. */
static gboolean
begin_file(Source *source, const char *relative, GError **error)
{
    g_autofree char *base = g_path_get_basename(source->path);
    const char *name = relative != NULL ? relative : base;
    source->request = (TspRequest){.path = g_build_filename(source->path, relative, NULL),
                                   .name = g_strndup(name, names_stem_length(name)),
                                   .in_folder = relative != NULL,
                                   .select = &source->select};
    if (relative != NULL && excluded_as_file(&source->select, source->request.path, relative))
        return TRUE;
    gboolean is_hidden = relative != NULL && strrchr(source->request.path, '/')[1] == '.';
    if (relative != NULL && g_hash_table_size(source->subfolders) < SUBFOLDERS_PROBED)
        find_whole_above(source, relative);
    if (!read_head(source, is_hidden ? NULL : error))
        return is_hidden;

    gboolean is_sure = FALSE;
    const TspPlugin *plugin = recognize(source, &is_sure);
    /* Most hidden files are clutter, but a hook on a nameless root module may save ".output.npy".
     */
    if (is_hidden && !is_sure)
        return TRUE;
    /* A dump's table of statistics is more than the numbers in its columns. */
    if (plugin != NULL && !is_sure && relative != NULL && !is_prose(relative) &&
        find_whole_above(source, relative) != NULL)
        plugin = NULL;
    /* A plugin that was asked for by name gets the file anyway, and says what is wrong with it. */
    if (plugin == NULL && relative == NULL && !source->request.is_folder)
        plugin = node_get(source->node, "plugin") != NULL
                     ? try_load(source, source->names->pdata[0])
                     : implied_plugin(source);
    if (plugin == NULL)
        return unrecognized(error, why_unrecognized(&source->request));

    g_auto(TspValue) options = {0};
    if (!options_read(plugin->options, source->node, plugin->name, &options, error))
        return FALSE;
    source->stage =
        stage_new(plugin, source->flow->run, source->flow, source->node, value_copy(&options));
    return stage_open(source->stage, error);
}

/* With no `plugin`, a key is known if any source has it, and goes to those that do. */
static gboolean
check_keys(Source *source, GError **error)
{
    const Node *node = source->node;
    g_autoptr(GPtrArray) known = names_split("plugin|path");
    options_add_names(select_options, node, known);
    if (node->kind != NODE_MAP || node_check_keys(node, known, "source", NULL))
        return TRUE;

    for (guint i = 0; i < source->names->len; i++) {
        const TspPlugin *plugin = try_load(source, source->names->pdata[i]);
        if (plugin != NULL)
            options_add_names(plugin->options, node, known);
    }
    return node_check_keys(node, known, "source", error);
}

/* Without the current folder at its start, so that messages name files as the user does. */
static char *
as_typed(const char *path)
{
    g_autofree char *current = realpath(".", NULL);
    size_t length = current != NULL ? strlen(current) : 0;
    gboolean is_below = length > 1 && g_str_has_prefix(path, current) && path[length] == '/' &&
                        path[length + 1] != '\0' && path[length + 1] != '/';
    return g_strdup(is_below ? path + length + 1 : path);
}

static gboolean
configure(Source *source, GError **error)
{
    const Node *node = source->node, *plugin = node_get(node, "plugin");
    const char *name = NULL;
    if (!scalar_text(plugin, "plugin", &name, error))
        return FALSE;
    source->names = name != NULL ? names_split(name) : plugin_names(TSP_KIND_SOURCE);
    if (name != NULL && load(source, name, error) == NULL)
        return node_blame(plugin, error);
    if (!check_keys(source, error))
        return FALSE;

    const Node *path = node->kind == NODE_MAP ? node_require(node, "path", "source", error) : node;
    g_autofree char *absolute = NULL;
    if (path == NULL || !scalar_path(path, "source", &absolute, error))
        return FALSE;
    source->path = as_typed(absolute);
    return options_read(select_options, node, "source", &source->select, error);
}

static void
name_file(const Source *source, GError **error)
{
    if ((*error)->code != ERROR_LOCATED &&
        !g_str_has_prefix((*error)->message, source->request.path))
        g_prefix_error(error, "%s: ", source->request.path);
}

Source *
source_open(const Node *node, Flow *flow, GError **error)
{
    g_autoptr(Source) source = g_new0(Source, 1);
    source->node = node;
    source->flow = flow;
    source->plugins = g_hash_table_new(g_str_hash, g_str_equal);
    source->strays = g_string_new(NULL);
    source->subfolders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    source->wholes = g_ptr_array_new();
    if (!configure(source, error))
        return NULL;
    flow->select = &source->select;

    g_autoptr(GError) problem = NULL;
    if (begin_file(source, NULL, &problem))
        return g_steal_pointer(&source);
    if (source->request.is_folder && problem->code == ERROR_UNRECOGNIZED) {
        g_clear_error(&problem);
        end_file(source);
        source->files = folder_list(source->path, &problem);
        if (source->files != NULL) {
            flow->unordered = TRUE;
            return g_steal_pointer(&source);
        }
    } else {
        name_file(source, &problem);
    }
    node_blame(node_head(node, "path"), &problem);
    g_propagate_error(error, g_steal_pointer(&problem));
    return NULL;
}

static gboolean
report_unreadable(Source *source, const char *message, const char *tensor, GError **error)
{
    Flow *flow = source->flow;
    flow->run->unchecked++;
    TspFinding finding = {
        .kind = "unreadable", .severity = TSP_WARNING, .message = message, .tensor = tensor};
    const char *plugin = source->stage != NULL ? source->stage->plugin->name : "core";
    return flow_end_open_ops(flow, error) && flow_report(flow, plugin, &finding, error) != 0;
}

/* One bad file in a folder must not hide the others, nor may it pass for clean. */
static gboolean
pass_over_file(Source *source, GError *problem, GError **error)
{
    const char *relative = source->files->pdata[source->next_file - 1];
    if (excluded_with_contents(&source->select, source->request.path, relative))
        return flow_end_open_ops(source->flow, error);
    if (problem->code != ERROR_UNRECOGNIZED)
        return report_unreadable(source, problem->message, source->request.name, error);
    /* Only a folder that could not be listed is among the files. */
    if (source->request.is_folder) {
        g_autofree char *message = g_strconcat(source->request.path, ": cannot be listed", NULL);
        return report_unreadable(source, message, NULL, error);
    }

    Subfolder *whole = find_whole_above(source, relative);
    if (whole == NULL && source->stray_count++ < STRAYS_NAMED)
        g_string_append_printf(source->strays, "%s%s", source->stray_count > 1 ? ", " : "",
                               relative);
    if (whole == NULL || whole->has_gaps || is_prose(relative))
        return TRUE;
    whole->has_gaps = TRUE;
    g_autofree char *message =
        g_strdup_printf("%s: the %s source reads this folder only as a whole; give it as the path",
                        whole->path, whole->reader->name);
    return report_unreadable(source, message, NULL, error);
}

/* One with gaps has a finding that says as much. */
static void
mention_wholes(Source *source)
{
    for (guint i = 0; i < source->wholes->len; i++) {
        const Subfolder *whole = source->wholes->pdata[i];
        if (!whole->has_gaps)
            run_notice(source->flow->run,
                       "%s is read file by file; as the path itself, the %s source would read it",
                       whole->path, whole->reader->name);
    }
    g_ptr_array_set_size(source->wholes, 0);
}

static void
mention_strays(Source *source)
{
    if (source->stray_count > STRAYS_NAMED)
        g_string_append_printf(source->strays, " and %u more", source->stray_count - STRAYS_NAMED);
    if (source->stray_count > 0)
        run_notice(source->flow->run, "%s: skipped what no source reads: %s", source->path,
                   source->strays->str);
    source->stray_count = 0;
}

int
source_next(Source *source, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (source->stage == NULL) {
        if (source->files == NULL || source->next_file == source->files->len) {
            mention_wholes(source);
            mention_strays(source);
            return 0;
        }
        run_progress(source->flow->run, source->path, source->next_file, source->files->len);
        begin_file(source, source->files->pdata[source->next_file++], &problem);
    }

    Stage *stage = source->stage;
    if (problem == NULL && stage != NULL) {
        int status = stage->plugin->next(&stage->host, stage->state, &source->request);
        if (stage_check(stage, status, &problem) && status > 0)
            return 1;
    }

    gboolean fatal = problem != NULL && source->flow->sink_failed;
    if (problem != NULL && !fatal) {
        name_file(source, &problem);
        fatal = source->files == NULL || problem->code == ERROR_LOCATED;
    }
    if (fatal)
        g_propagate_error(error, g_steal_pointer(&problem));
    else if (problem != NULL)
        fatal = !pass_over_file(source, problem, error);
    else
        fatal = !flow_end_open_ops(source->flow, error);
    end_file(source);
    return fatal ? -1 : 1;
}

const char *
source_path(const Source *source)
{
    return source->path;
}

void
source_free(Source *source)
{
    end_file(source);
    source->flow->select = NULL;
    g_free(source->path);
    value_clear(&source->select);
    g_clear_pointer(&source->names, g_ptr_array_unref);
    g_clear_pointer(&source->files, g_ptr_array_unref);
    g_hash_table_unref(source->plugins);
    g_hash_table_unref(source->subfolders);
    g_ptr_array_unref(source->wholes);
    g_string_free(source->strays, TRUE);
    g_free(source);
}
