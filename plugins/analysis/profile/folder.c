#include "plugins/analysis/profile/folder.h"

#include "lib/base/names.h"
#include "lib/trace/timeline.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define REPORTS "json_reports"

/* The first file is STEM.EXTENSION, and the others have the infix and a number after the stem. */
typedef struct {
    char *folder, *stem, *extension;
    const char *infix;
} Naming;

struct WorkFolder {
    const TspHost *host;
    Naming namings[FILE_KINDS];
    GPtrArray *earlier[FILE_KINDS]; /* The paths that were there at first. */
    GHashTable *claimed;
};

static Naming
naming_of(const char *folder, const char *name, const char *infix)
{
    size_t length = names_stem_length(name);
    return (Naming){g_strdup(folder), g_strndup(name, length), g_strdup(name + length), infix};
}

static char *
name_of(const Naming *naming, int64_t number)
{
    return number == 1 ? g_strconcat(naming->stem, naming->extension, NULL)
                       : g_strdup_printf("%s%s%" PRId64 "%s", naming->stem, naming->infix, number,
                                         naming->extension);
}

static gboolean
follows(const Naming *naming, const char *name)
{
    g_autofree char *prefix = g_strconcat(naming->stem, naming->infix, NULL);
    int64_t number =
        g_str_has_prefix(name, prefix) ? g_ascii_strtoll(name + strlen(prefix), NULL, 10) : 1;
    g_autofree char *expected = name_of(naming, MAX(number, 1));
    return g_str_equal(name, expected);
}

static int
check_name(const TspHost *host, const TspValue *option, const char *name)
{
    static const char *const taken[] = {"", ".", "..", REPORTS, NULL};
    if (strchr(name, '/') == NULL && !g_strv_contains(taken, name))
        return 0;
    return host->fail_at(host, option, "'%s' cannot name a file in the working directory",
                         option->text);
}

static int
read_names(WorkFolder *folder)
{
    const TspHost *host = folder->host;
    const TspValue *binary = host->option(host, "save_binary_name");
    const TspValue *neff = host->option(host, "save_neff_name");
    const TspValue *trace = host->option(host, "save_trace_name");
    if (binary->text != NULL && neff->text != NULL && !g_str_equal(binary->text, neff->text))
        return host->fail_at(host, neff, "save_neff_name and save_binary_name are one option");
    binary = binary->text != NULL ? binary : neff;
    const char *binary_name = binary->text ?: "file.neff";
    /* Neuron, too, leaves out the folders in a trace's name. */
    const char *slash = strrchr(trace->text, '/');
    const char *trace_name = slash != NULL ? slash + 1 : trace->text;
    if (check_name(host, binary, binary_name) < 0 || check_name(host, trace, trace_name) < 0)
        return -1;

    const char *path = host->option(host, "working_directory")->text;
    Naming *namings = folder->namings;
    namings[FILE_BINARY] = naming_of(path, binary_name, "_kernel_");
    namings[FILE_TRACE] = naming_of(path, trace_name, "_exec_");
    namings[FILE_REPORT] =
        (Naming){g_build_filename(path, REPORTS, NULL), g_strdup(namings[FILE_TRACE].stem),
                 g_strdup(".json"), "_exec_"};
    if (follows(&namings[FILE_TRACE], binary_name) || follows(&namings[FILE_BINARY], trace_name))
        return host->fail_at(host, trace, "the binary and a trace would have the same name");
    return 0;
}

static int
survey(WorkFolder *folder, FileKind kind)
{
    const TspHost *host = folder->host;
    const Naming *naming = &folder->namings[kind];
    const TspValue *option = host->option(host, "working_directory");
    g_autoptr(GDir) listing = g_dir_open(naming->folder, 0, NULL);
    if (listing == NULL && errno != ENOENT)
        return host->fail_at(host, option, "cannot use %s: %s", naming->folder, g_strerror(errno));
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        if (!follows(naming, name))
            continue;
        char *path = g_build_filename(naming->folder, name, NULL);
        g_ptr_array_add(folder->earlier[kind], path);
        if (!host->option(host, "overwrite")->integer)
            return host->fail_at(host, option,
                                 "%s exists already; to replace it, set 'overwrite' here, as by "
                                 "--set analyses.profile.overwrite=true",
                                 path);
    }
    return 0;
}

WorkFolder *
folder_open(const TspHost *host)
{
    WorkFolder *folder = g_new0(WorkFolder, 1);
    folder->host = host;
    folder->claimed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int status = read_names(folder);
    for (FileKind kind = 0; kind < FILE_KINDS; kind++) {
        folder->earlier[kind] = g_ptr_array_new_with_free_func(g_free);
        status = status ?: survey(folder, kind);
    }
    const char *reports = folder->namings[FILE_REPORT].folder;
    if (status == 0 && g_mkdir_with_parents(reports, 0777) != 0)
        status = host->fail_at(host, host->option(host, "working_directory"),
                               "cannot create %s: %s", reports, g_strerror(errno));
    if (status < 0)
        g_clear_pointer(&folder, folder_free);
    return folder;
}

void
folder_free(WorkFolder *folder)
{
    for (FileKind kind = 0; kind < FILE_KINDS; kind++) {
        g_free(folder->namings[kind].folder);
        g_free(folder->namings[kind].stem);
        g_free(folder->namings[kind].extension);
        g_ptr_array_unref(folder->earlier[kind]);
    }
    g_hash_table_unref(folder->claimed);
    g_free(folder);
}

const char *
folder_claim(WorkFolder *folder, FileKind kind, int64_t number)
{
    g_autofree char *name = name_of(&folder->namings[kind], number);
    g_autofree char *path = g_build_filename(folder->namings[kind].folder, name, NULL);
    if (g_hash_table_contains(folder->claimed, path))
        return NULL;
    g_hash_table_add(folder->claimed, path);
    return g_steal_pointer(&path);
}

static gboolean
is_signed(const char *path)
{
    char head[sizeof TIMELINE_SIGNATURE] = "";
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
    if (file == NULL)
        return FALSE;
    size_t size = fread(head, 1, sizeof head - 1, file);
    fclose(file);
    return size > 0 && g_str_equal(head, TIMELINE_SIGNATURE);
}

int
folder_remove_stale(WorkFolder *folder)
{
    const TspHost *host = folder->host;
    for (FileKind kind = 0; kind < FILE_KINDS; kind++) {
        for (guint i = 0; i < folder->earlier[kind]->len; i++) {
            const char *path = folder->earlier[kind]->pdata[i];
            if (g_hash_table_contains(folder->claimed, path))
                continue;
            /* A binary has no mark of ours, and its name alone is no reason to delete it. */
            if (kind == FILE_BINARY || !is_signed(path))
                host->notice(host, "%s is not from this profile, and was left as it is", path);
            else if (unlink(path) != 0 && errno != ENOENT)
                return host->fail(host, "cannot remove %s: %s", path, g_strerror(errno));
        }
    }
    return 0;
}
