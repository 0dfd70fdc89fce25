#include "cli/scaffold.h"

#include "core/error.h"
#include "core/flow/folder.h"
#include "core/loader.h"
#include "core/paths.h"
#include "core/value.h"
#include "lib/base/names.h"
#include "lib/base/temporary.h"

#include <errno.h>
#include <glib/gstdio.h>

/* The templates work as they are, under these names. */
#define TEMPLATE_KIND "my-kind"
#define TEMPLATE_NAME "my-plugin"

typedef struct {
    const char *kind, *name;
    const char *draft; /* A hidden folder, until all is written. */
} Scaffold;

/* The name stands unquoted in a file name, a makefile, a shell script, YAML and a key of --set. */
static gboolean
check_name(TspPluginKind kind, const char *name, GError **error)
{
    if (!g_regex_match_simple("\\A[A-Za-z][A-Za-z0-9_-]{0,63}\\z", name, G_REGEX_RAW, 0))
        return fail(error,
                    "'%s' cannot name a plugin: use up to 64 ASCII letters, digits, - and _, "
                    "with a letter first",
                    name);
    if (g_ascii_strcasecmp(name, "null") == 0 ||
        (kind == TSP_KIND_BACKEND && g_str_equal(name, "reference")))
        return fail(error, "'%s' has a meaning of its own in a pipeline; choose another name",
                    name);
    g_autofree char *taken = plugin_path(kind, name);
    if (taken != NULL)
        return fail(error, "the %s '%s' exists (%s), and yours would hide it; choose another name",
                    plugin_kind_name(kind), name, taken);
    GStatBuf status;
    return g_lstat(name, &status) != 0 ||
           fail(error, "%s exists already; move it, or choose another name", name);
}

static void
fill_in(GString *text, const Scaffold *scaffold)
{
    if (!g_utf8_validate(text->str, (gssize)text->len, NULL))
        return; /* Sample data. */
    g_string_replace(text, TEMPLATE_KIND, scaffold->kind, 0);
    g_string_replace(text, TEMPLATE_NAME, scaffold->name, 0);
}

static gboolean
write_file(const char *path, const GString *text)
{
    g_autofree char *folder = g_path_get_dirname(path);
    FILE *file = g_mkdir_with_parents(folder, 0777) == 0 ? fopen(path, "wbe") : NULL;
    if (file == NULL)
        return FALSE;
    gboolean written = fwrite(text->str, 1, text->len, file) == text->len;
    return fclose(file) == 0 && written;
}

static gboolean
copy_templates(const Scaffold *scaffold, const char *set, TspValue *files, GError **error)
{
    g_autofree char *data = g_path_get_dirname(paths_get()->pipelines);
    g_autofree char *folder = g_build_filename(data, "kit", "templates", set, NULL);
    g_autoptr(GPtrArray) templates = folder_list(folder, error);
    for (guint i = 0; templates != NULL && i < templates->len; i++) {
        g_autofree char *from = g_build_filename(folder, templates->pdata[i], NULL);
        g_autofree char *bytes = NULL;
        gsize size = 0;
        if (!g_file_get_contents(from, &bytes, &size, error))
            return FALSE;
        g_autoptr(GString) text = g_string_new_len(bytes, (gssize)size);
        g_autoptr(GString) relative = g_string_new(templates->pdata[i]);
        fill_in(text, scaffold);
        fill_in(relative, scaffold);
        g_autofree char *to = g_build_filename(scaffold->draft, relative->str, NULL);
        g_autofree char *shown = g_build_filename(scaffold->name, relative->str, NULL);
        if (!write_file(to, text))
            return fail(error, "cannot write %s: %s", shown, g_strerror(errno));
        value_add(files, (TspValue)TSP_TEXT(NULL, shown));
    }
    return templates != NULL;
}

gboolean
scaffold_write(const char *kind, const char *name, TspValue *files, GError **error)
{
    g_autoptr(GPtrArray) kinds = g_ptr_array_new();
    for (TspPluginKind known = TSP_KIND_BACKEND; known <= TSP_KIND_ANALYSIS; known++)
        g_ptr_array_add(kinds, (char *)plugin_kind_name(known));
    guint found = 0;
    g_autofree char *hint = names_suggest(kind, kinds);
    if (!g_ptr_array_find_with_equal_func(kinds, kind, g_str_equal, &found))
        return fail(error, "unknown kind of plugin '%s'%s", kind, hint);
    if (name == NULL)
        return fail(error, "NAME is missing; usage: tenspect plugins --new %s NAME", kind);
    if (!check_name(TSP_KIND_BACKEND + found, name, error))
        return FALSE;

    g_auto(Temporary) draft = {0};
    int code = temporary_make_folder(&draft, ".", name, 0777);
    Scaffold scaffold = {kind, name, draft.path};
    if (code == 0 && !(copy_templates(&scaffold, kind, files, error) &&
                       copy_templates(&scaffold, "common", files, error)))
        return FALSE;
    if (code == 0 && g_rename(draft.path, name) != 0)
        code = errno;
    if (code != 0)
        return fail(error, "cannot make the folder %s: %s", name, g_strerror(code));
    g_clear_pointer(&draft.path, g_free);
    return TRUE;
}
