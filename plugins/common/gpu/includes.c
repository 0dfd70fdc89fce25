#include "plugins/common/gpu/includes.h"

#include <stdlib.h>

typedef struct {
    GRegex *directive;
    GPtrArray *folders;
    GHashTable *seen;
    GChecksum *checksum;
} Walk;

static gboolean visit(const Walk *walk, const char *file);

/* All candidates count, so the compiler's order of search does not matter. */
static gboolean
visit_candidates(const Walk *walk, const char *home, const char *name)
{
    if (g_path_is_absolute(name))
        return visit(walk, name);
    for (guint i = 0; i <= walk->folders->len; i++) {
        g_autofree char *path =
            g_build_filename(i < walk->folders->len ? walk->folders->pdata[i] : home, name, NULL);
        if (!visit(walk, path))
            return FALSE;
    }
    return TRUE;
}

static gboolean
visit(const Walk *walk, const char *file)
{
    char *real = realpath(file, NULL);
    g_autofree char *text = NULL;
    gsize size = 0;
    if (real == NULL || !g_hash_table_add(walk->seen, real) ||
        !g_file_get_contents(file, &text, &size, NULL))
        return TRUE;
    g_checksum_update(walk->checksum, (const guchar *)text, (gssize)size + 1);

    g_autofree char *home = g_path_get_dirname(file);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(walk->directive, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        if (name == NULL || *name == '\0' || !visit_candidates(walk, home, name))
            return FALSE;
    }
    return TRUE;
}

gboolean
includes_digest(const char *file, const GPtrArray *options, GChecksum *checksum)
{
    g_autoptr(GPtrArray) folders = g_ptr_array_new();
    guint own = options->len;
    while (own > 0 && g_str_has_prefix(options->pdata[own - 1], "--include-path="))
        own--;
    for (guint i = 0; i < options->len; i++) {
        char *option = options->pdata[i];
        if (g_str_has_prefix(option, "-I"))
            g_ptr_array_add(folders, option + 2);
        else if (g_str_has_prefix(option, "-i") || g_str_has_prefix(option, "--pre-include") ||
                 (g_str_has_prefix(option, "--include") && i < own))
            return FALSE;
    }
    g_autoptr(GRegex) directive =
        g_regex_new("#\\s*include\\b\\s*(?:[<\"]([^>\"\\n]+))?", G_REGEX_RAW, 0, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    return visit(&(Walk){directive, folders, seen, checksum}, file);
}
