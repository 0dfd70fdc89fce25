/*
 *     rank_R/NET/G/I              and init and constants beside I
 *     rank_R/NET/graph_G/iteration_I
 *     device_R/NET_graph_G/G/I
 *     device_R/iteration_I        device_R may be missing
 *
 * A path may end anywhere in these, and the folders above it may have been left behind in a copy.
 */
#include "plugins/source/mindspore/layout.h"

#include "lib/base/names.h"
#include "lib/files/table-probe.h"
#include "plugins/source/mindspore/entry.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

enum {
    DEPTH = 4,
    FOLDERS_PROBED = 64,
    FILES_PROBED = 32,
    EARLIEST_TIMESTAMP = 1000000000
};

typedef enum {
    LEVEL_TOP,
    LEVEL_RANK,
    LEVEL_NET,
    LEVEL_GRAPH,
    LEVEL_ITERATION,
    LEVEL_OTHER, /* A dump's own folder that holds no tensors. */
    LEVEL_STRAY
} FolderLevel;

/* The strings of `folder` belong to the walk. */
typedef struct {
    FolderLevel level;
    DumpFolder folder;
} FolderPlace;

typedef struct {
    GStringChunk *strings;
    DumpLayout *layout; /* NULL while probing. */
    guint probed;
    gboolean found;
} LayoutWalk;

static char *
keep(LayoutWalk *walk, char *taken)
{
    g_autofree char *text = taken;
    return g_string_chunk_insert(walk->strings, text);
}

static FolderLevel
enter_iteration(DumpFolder *folder, const char *name, gboolean may_be_bare)
{
    if ((folder->step = number_after("iteration_", name)) >= 0) {
        folder->legacy = TRUE;
        return LEVEL_ITERATION;
    }
    if ((folder->step = number_after(may_be_bare ? "" : "step_", name)) >= 0)
        return LEVEL_ITERATION;
    folder->constants = may_be_bare && g_str_equal(name, "constants");
    folder->step = may_be_bare && g_str_equal(name, "init") ? STEP_INIT : 0;
    return folder->constants || folder->step == STEP_INIT ? LEVEL_ITERATION : LEVEL_STRAY;
}

static int64_t
rank_named(const char *name)
{
    return MAX(number_after("rank_", name), number_after("device_", name));
}

static FolderLevel
enter_net(LayoutWalk *walk, DumpFolder *folder, const char *name)
{
    static const char *const others[] = {"execution_order", "graphs", "debug_files", "om", NULL};
    if (g_strv_contains(others, name))
        return LEVEL_OTHER;
    const char *graph = folder->legacy ? g_strrstr(name, "_graph_") : NULL;
    folder->net = keep(walk, graph != NULL ? g_strndup(name, graph - name) : g_strdup(name));
    return LEVEL_NET;
}

/* `path` is that of the folder `name` within `above`. */
static FolderPlace
enter(LayoutWalk *walk, FolderPlace above, const char *name, char *path)
{
    FolderPlace place = {LEVEL_STRAY, above.folder};
    DumpFolder *folder = &place.folder;
    int64_t number = above.level == LEVEL_TOP
                         ? rank_named(name)
                         : MAX(number_after("", name), number_after("graph_", name));
    folder->path = path;
    if (above.level == LEVEL_TOP && number >= 0) {
        *folder =
            (DumpFolder){path, path, .rank = number, .legacy = g_str_has_prefix(name, "device")};
        place.level = LEVEL_RANK;
    } else if (above.level == LEVEL_NET && number >= 0) {
        folder->graph = number;
        place.level = LEVEL_GRAPH;
    } else if (above.level < LEVEL_ITERATION) {
        place.level = enter_iteration(folder, name, above.level == LEVEL_GRAPH);
    }
    if (above.level == LEVEL_RANK && place.level == LEVEL_STRAY)
        place.level = enter_net(walk, folder, name);
    return place;
}

/* Below a rank's folder, one dump file is enough. Elsewhere it may be among a user's files. */
static gboolean
holds_dump_files(const DumpFolder *folder, GStringChunk *strings)
{
    DIR *listing = opendir(folder->path);
    guint seen = 0, known = 0;
    for (struct dirent *file;
         listing != NULL && seen < FILES_PROBED && (file = readdir(listing));) {
        DumpEntry entry;
        if (file->d_name[0] == '.' || g_str_has_suffix(file->d_name, ".json"))
            continue;
        seen++;
        known += g_str_equal(file->d_name, "statistic.csv") ||
                 g_str_equal(file->d_name, "mapping.csv") ||
                 (entry_parse(&entry, file->d_name, strings) &&
                  (entry.form != FORM_RAW || entry.timestamp >= EARLIEST_TIMESTAMP ||
                   folder->rank_path != NULL));
    }
    if (listing != NULL)
        closedir(listing);
    return folder->rank_path != NULL ? known > 0 : 2 * known > seen;
}

static void
add_folder(DumpLayout *layout, const DumpFolder *found)
{
    DumpFolder *folder = g_memdup2(found, sizeof *found);
    folder->path = g_strdup(found->path);
    folder->rank_path = g_strdup(found->rank_path);
    folder->net = g_strdup(found->net);
    const DumpFolder *first = layout->folders->len > 0 ? layout->folders->pdata[0] : folder;
    layout->has_many_nets |= g_strcmp0(first->net, folder->net) != 0;
    g_ptr_array_add(layout->folders, folder);
}

static void
walk_below(LayoutWalk *walk, FolderPlace place)
{
    DumpLayout *layout = walk->layout;
    const char *path = place.folder.path;
    if (place.level == LEVEL_ITERATION && layout != NULL) {
        add_folder(layout, &place.folder);
    } else if (place.level == LEVEL_ITERATION) {
        walk->probed++;
        walk->found = holds_dump_files(&place.folder, walk->strings);
    } else if (place.level == LEVEL_STRAY && layout != NULL) {
        g_ptr_array_add(layout->strays, g_strdup(path));
    }
    if (place.level >= LEVEL_ITERATION)
        return;

    DIR *listing = opendir(path);
    for (struct dirent *file; listing != NULL && !walk->found && walk->probed < FOLDERS_PROBED &&
                              (errno = 0, file = readdir(listing));) {
        if (file->d_name[0] == '.' || (layout == NULL && file->d_type == DT_REG))
            continue;
        char *below = keep(walk, g_build_filename(path, file->d_name, NULL));
        walk_below(walk, enter(walk, place, file->d_name, below));
    }
    if (layout != NULL && errno == ENOTDIR)
        g_ptr_array_add(layout->strays, g_strdup(path));
    else if (layout != NULL && errno != 0)
        g_ptr_array_add(layout->unreadable, g_strdup_printf("%s: %s", path, g_strerror(errno)));
    if (listing != NULL)
        closedir(listing);
}

/* Classifies `path` by its own and its parents' names, from the nearest rank's folder down. */
static FolderPlace
place_by_names(LayoutWalk *walk, const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    g_auto(GStrv) names = g_strsplit(real != NULL ? real : path, "/", -1);
    guint count = g_strv_length(names), first = count;
    while (first > 0 && count - first < DEPTH && (first == count || rank_named(names[first]) < 0))
        first--;

    FolderPlace place = {LEVEL_TOP};
    if (first == count || rank_named(names[first]) < 0) {
        place.level = LEVEL_STRAY;
        return place;
    }
    for (guint i = first; i < count; i++) {
        char *later = g_steal_pointer(&names[i + 1]);
        place = enter(walk, place, names[i], keep(walk, g_strjoinv("/", names)));
        names[i + 1] = later;
    }
    place.folder.path = (char *)path;
    return place;
}

/* The path of a folder's one visible entry, or NULL. */
static char *
sole_entry(LayoutWalk *walk, const char *path)
{
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    char *sole = NULL;
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        if (*name != '.' && sole != NULL)
            return NULL;
        if (*name != '.')
            sole = keep(walk, g_build_filename(path, name, NULL));
    }
    return sole;
}

/* Treats a folder with no rank's folder above it as one of `level`. */
static FolderPlace
place_as(LayoutWalk *walk, const char *path, FolderLevel level)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    FolderPlace place = {level, {.path = (char *)path}};
    if (level >= LEVEL_GRAPH)
        place.folder =
            enter(walk, (FolderPlace){level - 1}, node_leaf(absolute), (char *)path).folder;
    return place;
}

static gboolean
locate(LayoutWalk *walk, const char *path, FolderPlace *place)
{
    char *sole = sole_entry(walk, path);
    const FolderPlace guesses[] = {
        place_by_names(walk, path),
        place_as(walk, path, LEVEL_TOP),
        {sole != NULL ? LEVEL_TOP : LEVEL_STRAY, {.path = sole}},
        place_as(walk, path, LEVEL_NET),
        place_as(walk, path, LEVEL_GRAPH),
        place_as(walk, path, LEVEL_ITERATION),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(guesses); i++) {
        LayoutWalk probe = {.strings = walk->strings};
        walk_below(&probe, *place = guesses[i]);
        if (probe.found)
            return TRUE;
    }
    return FALSE;
}

gboolean
layout_recognize(const char *path)
{
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    FolderPlace place;
    return locate(&(LayoutWalk){strings}, path, &place);
}

gboolean
layout_stray_has_tensors(const char *path)
{
    static const char *const extensions[] = {".npy",  ".npz",         ".pt", ".pth",     ".pkl",
                                             ".ckpt", ".safetensors", ".h5", ".msgpack", NULL};
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    return g_strv_contains(extensions, path + names_stem_length(path)) ||
           table_probe_has_floats(path) ||
           holds_dump_files(&(DumpFolder){.path = (char *)path}, strings) || layout_recognize(path);
}

static void
folder_free(DumpFolder *folder)
{
    g_free(folder->path);
    g_free(folder->rank_path);
    g_free(folder->net);
    g_free(folder);
}

static DumpLayout *
layout_new(void)
{
    DumpLayout layout = {g_ptr_array_new_with_free_func((GDestroyNotify)folder_free),
                         g_ptr_array_new_with_free_func(g_free),
                         g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&layout, sizeof layout);
}

static int
compare_folders(const void *a, const void *b)
{
    const DumpFolder *left = *(DumpFolder *const *)a, *right = *(DumpFolder *const *)b;
    return COMPARE(left->step, right->step)
               ?: COMPARE(left->rank, right->rank)
               ?: g_strcmp0(left->net, right->net)
               ?: COMPARE(left->graph, right->graph)
               ?: COMPARE(right->constants, left->constants)
               ?: strcmp(left->path, right->path);
}

DumpLayout *
layout_read(const char *path)
{
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    LayoutWalk walk = {strings, layout_new()};
    FolderPlace place;
    if (locate(&walk, path, &place))
        walk_below(&walk, place);
    g_ptr_array_sort(walk.layout->folders, compare_folders);
    return walk.layout;
}

DumpLayout *
layout_around(const char *file)
{
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    LayoutWalk walk = {strings, layout_new()};
    g_autofree char *path = g_path_get_dirname(file);
    FolderPlace place = place_by_names(&walk, path);
    walk_below(&walk,
               place.level == LEVEL_ITERATION ? place : place_as(&walk, path, LEVEL_ITERATION));
    return walk.layout;
}

void
layout_free(DumpLayout *layout)
{
    g_ptr_array_unref(layout->folders);
    g_ptr_array_unref(layout->strays);
    g_ptr_array_unref(layout->unreadable);
    g_free(layout);
}
