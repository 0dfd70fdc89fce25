#include "lib/kernels/sources.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
    MOST_FILES = 1000,
    LONGEST_NAME = 200,
    LARGEST_HEADER = 16 << 20
};

typedef struct {
    char *path, *name;
    GString *text;
} SourceFile;

struct Sources {
    GPtrArray *files; /* The kernel's own is the first. */
    GPtrArray *folders;
};

static void
file_free(SourceFile *file)
{
    g_free(file->path);
    g_free(file->name);
    g_string_free(file->text, TRUE);
    g_free(file);
}

char *
sources_plain_name(const char *name)
{
    size_t length = strlen(name);
    /* The end has the extension. */
    char *plain = g_strdup(length > 0 ? name + length - MIN(length, LONGEST_NAME) : "_");
    g_strcanon(plain, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.", '_');
    if (*plain == '.' || *plain == '-')
        *plain = '_';
    return plain;
}

static SourceFile *
add_file(Sources *sources, const char *path, const char *text, size_t size)
{
    g_autofree char *base = g_path_get_basename(path);
    SourceFile file = {g_strdup(path), sources_plain_name(base),
                       g_string_new_len(text, (gssize)size)};
    for (guint i = 0; i < sources->files->len; i++) {
        if (!g_str_equal(((SourceFile *)sources->files->pdata[i])->name, file.name))
            continue;
        g_autofree char *taken = file.name;
        file.name = g_strdup_printf("%u-%.*s", sources->files->len, LONGEST_NAME / 2, taken);
    }
    g_ptr_array_add(sources->files, g_memdup2(&file, sizeof file));
    return sources->files->pdata[sources->files->len - 1];
}

static const SourceFile *
find_in(Sources *sources, const char *folder, const char *name)
{
    g_autofree char *joined = g_canonicalize_filename(name, folder);
    g_autofree char *path = realpath(joined, NULL), *text = NULL;
    struct stat status;
    if (path == NULL || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    for (guint i = 0; i < sources->files->len; i++) {
        if (g_str_equal(((SourceFile *)sources->files->pdata[i])->path, path))
            return sources->files->pdata[i];
    }
    gsize size = 0;
    return sources->files->len < MOST_FILES && status.st_size <= LARGEST_HEADER &&
                   g_file_get_contents(path, &text, &size, NULL)
               ? add_file(sources, path, text, size)
               : NULL;
}

typedef struct {
    Sources *sources;
    const char *folder; /* Of the file that is being read. */
} SourceSearch;

static gboolean
rewrite_include(const GMatchInfo *match, GString *text, void *data)
{
    const SourceSearch *search = data;
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    const GPtrArray *folders = search->sources->folders;
    const SourceFile *file =
        *parts[2] == '"' ? find_in(search->sources, search->folder, parts[3]) : NULL;
    for (guint i = 0; file == NULL && i < folders->len; i++)
        file = find_in(search->sources, folders->pdata[i], parts[3]);
    if (file != NULL)
        g_string_append_printf(text, "%s\"%s\"", parts[1], file->name);
    else
        g_string_append(text, parts[0]);
    return FALSE;
}

static gboolean
follow_import(const GMatchInfo *match, GString *text, void *data)
{
    const SourceSearch *search = data;
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    g_autofree char *name = g_strconcat(parts[1], ".py", NULL);
    find_in(search->sources, search->folder, name);
    g_string_append(text, parts[0]);
    return FALSE;
}

static void
follow(Sources *sources, SourceFile *file)
{
    gboolean is_python = g_str_has_suffix(file->name, ".py");
    /* Compiled code has nothing to follow. */
    if (strlen(file->text->str) != file->text->len)
        return;
    g_autoptr(GRegex) pattern = g_regex_new(
        is_python ? "^[ \\t]*(?:import|from)[ \\t]+(\\w+)"
                  : "^((?:\\xef\\xbb\\xbf)?[ \\t]*#[ \\t]*include[ \\t]*)([\"<])([^\">\\n]+)[\">]",
        G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autofree char *folder = g_path_get_dirname(file->path);
    g_autofree char *text = g_regex_replace_eval(pattern, file->text->str, -1, 0, 0,
                                                 is_python ? follow_import : rewrite_include,
                                                 &(SourceSearch){sources, folder}, NULL);
    if (text != NULL)
        g_string_assign(file->text, text);
}

Sources *
sources_collect(const char *text, size_t size, const char *path, const char *options,
                const char *base)
{
    Sources *sources = g_new(Sources, 1);
    *sources = (Sources){g_ptr_array_new_with_free_func((GDestroyNotify)file_free),
                         g_ptr_array_new_with_free_func(g_free)};
    g_autofree char *own = g_canonicalize_filename(path ?: "(program)", NULL);
    g_autofree char *folder = g_path_get_dirname(own);
    g_ptr_array_add(sources->folders, g_strdup(folder));
    g_autofree char *start = g_canonicalize_filename(base ?: ".", NULL);
    g_auto(GStrv) words = NULL;
    g_shell_parse_argv(options ?: "", NULL, &words, NULL);
    for (char **word = words; word != NULL && *word != NULL; word++) {
        const char *given = !g_str_has_prefix(*word, "-I") ? NULL
                            : (*word)[2] != '\0'           ? *word + 2
                                                           : word[1];
        if (given == NULL)
            continue;
        g_ptr_array_add(sources->folders, g_canonicalize_filename(given, start));
        g_ptr_array_add(sources->folders, g_canonicalize_filename(given, NULL));
    }
    SourceFile *first = add_file(sources, own, text, size);
    if (path == NULL) {
        g_free(first->name);
        first->name = g_strdup("program.cl");
    }
    for (guint i = 0; i < sources->files->len; i++)
        follow(sources, sources->files->pdata[i]);
    return sources;
}

char *
sources_name(const Sources *sources)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    for (guint i = 0; i < sources->files->len; i++) {
        const GString *text = ((const SourceFile *)sources->files->pdata[i])->text;
        g_checksum_update(sum, (const guchar *)text->str, (gssize)text->len + 1);
    }
    return g_strdup_printf("%.12s/%s", g_checksum_get_string(sum),
                           ((const SourceFile *)sources->files->pdata[0])->name);
}

int
sources_emit(const Sources *sources, const char *file,
             int (*emit)(void *context, const TspArtifact *artifact), void *context)
{
    int code = 0;
    for (guint i = 0; code == 0 && i < sources->files->len; i++) {
        const SourceFile *one = sources->files->pdata[i];
        g_autofree char *name = g_strconcat(file, i > 0 ? "/" : NULL, one->name, NULL);
        code = emit(context, &(TspArtifact){name, i > 0 ? ARTIFACT_HEADER : ARTIFACT_KERNEL,
                                            one->text->str, one->text->len});
    }
    return code;
}

void
sources_free(Sources *sources)
{
    g_ptr_array_unref(sources->files);
    g_ptr_array_unref(sources->folders);
    g_free(sources);
}
