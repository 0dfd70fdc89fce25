/*
 * The cache has two files for a build. KEY.d lists what the compiler read, where KEY stands for the
 * command. The library is named after KEY and the contents of those files, so that a changed header
 * is a miss, and processes that build at once need no lock.
 */
#include "plugins/backend/cpu/build.h"

#include <errno.h>
#include <glib.h>
#include <glib/gstdio.h>
#include <unistd.h>

static char *
cache_folder(const TspHost *host)
{
    g_autofree char *usual = g_build_filename(g_get_user_cache_dir(), "tenspect", "cpu", NULL);
    if (g_mkdir_with_parents(usual, 0700) == 0 && access(usual, W_OK) == 0)
        return g_steal_pointer(&usual);

    /* Code is loaded from here, so it must be a folder that only this user can have filled. */
    g_autofree char *spare = g_strdup_printf("%s/tenspect-cpu-%u", g_get_tmp_dir(), geteuid());
    GStatBuf status;
    g_mkdir(spare, 0700);
    if (g_lstat(spare, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        (status.st_mode & 022) == 0)
        return g_steal_pointer(&spare);
    host->fail(host, "neither %s nor %s can hold compiled kernels; set XDG_CACHE_HOME", usual,
               spare);
    return NULL;
}

static gboolean
add_words(const TspHost *host, GPtrArray *command, const char *text)
{
    g_auto(GStrv) words = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_shell_parse_argv(text, NULL, &words, &error))
        return error->code == G_SHELL_ERROR_EMPTY_STRING ||
               host->fail(host, "cannot split '%s' into words: %s", text, error->message) == 0;
    /* OpenCL's own flags are dropped, so that one `options` can serve both backends. */
    for (char **word = words; *word != NULL; word++) {
        if (!g_str_has_prefix(*word, "-cl-"))
            g_ptr_array_add(command, g_strdup(*word));
    }
    return TRUE;
}

static GPtrArray *
make_command(const TspHost *host, const char *file, const char *options)
{
    const char *compiler = host->option(host, "compiler")->text;
    compiler = compiler != NULL ? compiler : g_getenv("CC");
    g_autoptr(GPtrArray) command = g_ptr_array_new_with_free_func(g_free);
    if (!add_words(host, command, compiler != NULL ? compiler : ""))
        return NULL;
    if (command->len == 0)
        g_ptr_array_add(command, g_strdup("cc"));

    /* -g gives the signature. -Bsymbolic lets a kernel share its name with a function of libc. */
    add_words(host, command,
              "-O2 -g -ffp-contract=off -Werror=implicit-function-declaration -fPIC -shared "
              "-Wl,-Bsymbolic -Wl,-z,defs");
    g_ptr_array_add(command, g_strdup(file));
    return add_words(host, command, options) && add_words(host, command, "-lm")
               ? g_steal_pointer(&command)
               : NULL;
}

static char *
command_key(const GPtrArray *command, const char *compiler)
{
    GStatBuf status = {0};
    g_stat(compiler, &status);
    g_autofree char *folder = g_get_current_dir();
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s\n%lld %lld\n%s", compiler, (long long)status.st_size,
                    (long long)status.st_mtime, folder);
    static const char *const search_paths[] = {"CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH"};
    for (size_t i = 0; i < G_N_ELEMENTS(search_paths); i++)
        g_string_append_printf(text, "\n%s", g_getenv(search_paths[i]) ?: "");
    for (guint i = 0; i < command->len; i++)
        g_string_append_printf(text, "\n%s", (char *)command->pdata[i]);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
}

/* The prerequisites of a rule for make, with its escapes undone. */
static GPtrArray *
parse_dependencies(const char *rule)
{
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) name = g_string_new(NULL);
    for (const char *at = strchr(rule, ':'); at != NULL && *at++ != '\0';) {
        if ((at[0] == '\\' && (at[1] == ' ' || at[1] == '#')) || (at[0] == '$' && at[1] == '$')) {
            g_string_append_c(name, *++at);
        } else if (*at != '\0' && !g_ascii_isspace(*at) && !(at[0] == '\\' && at[1] == '\n')) {
            g_string_append_c(name, *at);
        } else if (name->len > 0) {
            g_ptr_array_add(files, g_strdup(name->str));
            g_string_truncate(name, 0);
        }
    }
    return files;
}

/* NULL where the list, or a file in it, cannot be read. */
static char *
library_path(const char *stem, const char *dependencies)
{
    g_autofree char *rule = NULL;
    if (!g_file_get_contents(dependencies, &rule, NULL, NULL))
        return NULL;
    g_autoptr(GPtrArray) files = parse_dependencies(rule);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    for (guint i = 0; i < files->len; i++) {
        g_autofree char *contents = NULL;
        gsize length = 0;
        if (!g_file_get_contents(files->pdata[i], &contents, &length, NULL))
            return NULL;
        g_checksum_update(checksum, (const guchar *)contents, (gssize)length + 1);
    }
    return files->len > 0 ? g_strdup_printf("%s-%.32s.so", stem, g_checksum_get_string(checksum))
                          : NULL;
}

/* Other sources or objects among the options are not in the compiler's list of what it read. */
static gboolean
has_unlisted_inputs(const GPtrArray *command, const char *file)
{
    for (guint i = 1; i < command->len; i++) {
        const char *word = command->pdata[i];
        if (g_str_has_prefix(word, "-L") ||
            (!g_str_equal(word, file) && g_file_test(word, G_FILE_TEST_IS_REGULAR)))
            return TRUE;
    }
    return FALSE;
}

static gboolean
run_compiler(const TspHost *host, GPtrArray *command, const char *file, const char *library,
             const char *dependencies)
{
    const char *tail[] = {"-MMD", "-MT", "kernel", "-MF", dependencies, "-o", library, NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(tail); i++)
        g_ptr_array_add(command, g_strdup(tail[i]));

    g_autofree char *log = NULL;
    g_autoptr(GError) error = NULL;
    int status = 0;
    if (!g_spawn_sync(NULL, (char **)command->pdata, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL,
                      &log, &status, &error))
        host->fail(host, "%s", error->message);
    else if (status != 0)
        host->fail(host, "%s does not compile:\n%s", file, g_strchomp(log));
    return error == NULL && status == 0;
}

static gboolean
add_prelude(const TspHost *host, GPtrArray *command, const char *folder, const char *prelude)
{
    g_autofree char *path = g_strdup_printf("%s/%08x.h", folder, g_str_hash(prelude));
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents(path, prelude, -1, &error))
        return host->fail(host, "%s", error->message) == 0;
    g_ptr_array_add(command, g_strconcat("--include=", path, NULL));
    return TRUE;
}

char *
build_library(const TspHost *host, const char *file, const char *options, const char *prelude)
{
    g_autoptr(GPtrArray) command = make_command(host, file, options);
    g_autofree char *folder = command != NULL ? cache_folder(host) : NULL;
    if (folder == NULL || (prelude != NULL && !add_prelude(host, command, folder, prelude)))
        return NULL;
    g_autofree char *compiler = g_find_program_in_path(command->pdata[0]);
    if (compiler == NULL) {
        host->unavailable(host, "the C compiler '%s' was not found", (char *)command->pdata[0]);
        return NULL;
    }

    g_autofree char *key = command_key(command, compiler);
    g_autofree char *stem = g_strdup_printf("%s/%.32s", folder, key);
    g_autofree char *dependencies = g_strconcat(stem, ".d", NULL);
    g_autofree char *cached = library_path(stem, dependencies);
    if (cached != NULL && g_file_test(cached, G_FILE_TEST_EXISTS) &&
        !has_unlisted_inputs(command, file))
        return g_steal_pointer(&cached);

    g_autofree char *new_library = g_strdup_printf("%s.%08x.so", stem, g_random_int());
    g_autofree char *new_dependencies = g_strconcat(new_library, ".d", NULL);
    if (!run_compiler(host, command, file, new_library, new_dependencies)) {
        g_unlink(new_dependencies);
        return NULL;
    }
    g_autofree char *library = library_path(stem, new_dependencies);
    g_rename(new_dependencies, dependencies);
    if (library == NULL || g_rename(new_library, library) != 0)
        return g_steal_pointer(&new_library);
    return g_steal_pointer(&library);
}
