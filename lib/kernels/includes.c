#include "lib/kernels/includes.h"

#include "lib/kernels/toolchain.h"

#include <stdlib.h>

#define BLANKS "(?:[ \\t]|/\\*[\\s\\S]*?\\*/)*+"
#define MENTION                                                                                    \
    "(?:(?:#|%:)" BLANKS "(?:include|include_next|import|embed)\\b|"                               \
    "__has_(?:include|include_next|embed)" BLANKS "\\()" BLANKS                                    \
    "(?|<([^>\\n]+)>|\"([^\"\\n]+)\")?"

typedef struct {
    const IncludeSearch *search;
    GRegex *mention;
    GPtrArray *folders; /* The user's come first. */
    guint user_folders;
    GHashTable *seen;
    GChecksum *checksum;
} IncludeWalk;

static gboolean visit_text(const IncludeWalk *walk, const char *text, gsize size, const char *home,
                           gboolean is_system);

static gboolean
visit_file(const IncludeWalk *walk, const char *file, gboolean is_system)
{
    if (!g_file_test(file, G_FILE_TEST_IS_REGULAR))
        return TRUE;
    g_checksum_update(walk->checksum, (const guchar *)file, (gssize)strlen(file) + 1);
    /* A link to a file has neighbours of its own, so only the folder is resolved. */
    g_autofree char *folder = g_path_get_dirname(file), *name = g_path_get_basename(file);
    g_autofree char *home = realpath(folder, NULL), *text = NULL;
    gsize size = 0;
    if (home != NULL && !g_hash_table_add(walk->seen, g_build_filename(home, name, NULL)))
        return TRUE;
    return home != NULL && g_file_get_contents(file, &text, &size, NULL) &&
           visit_text(walk, text, size, home, is_system);
}

/* All candidates count, so the compiler's order of search does not matter. */
static gboolean
visit_candidates(const IncludeWalk *walk, const char *name, const char *home, gboolean is_system)
{
    if (g_path_is_absolute(name))
        return visit_file(walk, name, is_system);
    GHashTable *given = walk->search->given;
    const char *text = given != NULL ? g_hash_table_lookup(given, name) : NULL;
    if (text != NULL && g_hash_table_add(walk->seen, g_strdup(name)) &&
        !visit_text(walk, text, strlen(text), ".", TRUE))
        return FALSE;
    for (guint i = 0; i < (text != NULL ? walk->user_folders : walk->folders->len); i++) {
        g_autofree char *path = g_build_filename(walk->folders->pdata[i], name, NULL);
        if (!visit_file(walk, path, i >= walk->user_folders))
            return FALSE;
    }
    g_autofree char *neighbour = g_build_filename(home, name, NULL);
    return visit_file(walk, neighbour, is_system);
}

static GString *
join_lines(const char *text, gsize size)
{
    GString *joined = g_string_sized_new(size);
    for (gsize at = 0; at < size; at++) {
        if (text[at] == '\\' && (text[at + 1] == '\n' || g_str_has_prefix(text + at, "\\\r\n")))
            at += text[at + 1] == '\n' ? 1 : 2;
        else
            g_string_append_c(joined, text[at]);
    }
    return joined;
}

/* A toolkit's headers include macros too, but only to choose among their own. */
static gboolean
visit_text(const IncludeWalk *walk, const char *text, gsize size, const char *home,
           gboolean is_system)
{
    g_checksum_update(walk->checksum, (const guchar *)text, (gssize)size + 1);
    g_autoptr(GString) joined = join_lines(text, size);
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GError) error = NULL;
    for (g_regex_match_full(walk->mention, joined->str, (gssize)joined->len, 0, 0, &match, &error);
         g_match_info_matches(match); g_match_info_next(match, &error)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        if (name != NULL && *name != '\0' ? !visit_candidates(walk, name, home, is_system)
                                          : !is_system)
            return FALSE;
    }
    return error == NULL;
}

static gboolean
add_option_folders(GPtrArray *folders, const GPtrArray *options)
{
    for (guint i = 0; i < options->len; i++) {
        const char *option = options->pdata[i];
        gboolean is_split = i + 1 < options->len && strlen(option) == 2 && *option == '-' &&
                            strchr("DIU", option[1]) != NULL;
        const char *folder = is_split ? options->pdata[++i] : option + MIN(strlen(option), 2);
        if (g_str_has_prefix(option, "-I"))
            g_ptr_array_add(folders, g_strdup(folder + (*folder == '=')));
        else if (g_str_has_prefix(option, "--include-path="))
            g_ptr_array_add(folders, g_strdup(strchr(option, '=') + 1));
        else if (!toolchain_is_plain_option(option))
            return FALSE;
    }
    return TRUE;
}

static void
add_variable_folders(GPtrArray *folders)
{
    static const char *const variables[] = {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        g_auto(GStrv) parts = g_strsplit(g_getenv(variables[i]) ?: "", ":", -1);
        for (char **part = parts; *part != NULL; part++)
            g_ptr_array_add(folders, g_strdup(**part != '\0' ? *part : "."));
    }
}

gboolean
includes_digest(const char *file, const IncludeSearch *search, GChecksum *checksum)
{
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    /* Source from memory counts as lying in the current folder. */
    g_ptr_array_add(folders, g_strdup("."));
    g_ptr_array_add(folders, g_path_get_dirname(file));
    if (!add_option_folders(folders, search->options))
        return FALSE;
    add_variable_folders(folders);
    guint user_folders = folders->len;
    for (const char *const *folder = search->system_folders; folder != NULL && *folder != NULL;
         folder++)
        g_ptr_array_add(folders, g_strdup(*folder));

    g_autoptr(GRegex) mention = g_regex_new(MENTION, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return visit_file(&(IncludeWalk){search, mention, folders, user_folders, seen, checksum}, file,
                      FALSE);
}
