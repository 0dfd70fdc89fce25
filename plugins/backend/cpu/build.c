/*
 * The cache has two files for a build. KEY.d lists what the compiler read, where KEY stands for the
 * command. The library is named after KEY and the contents of those files, so that a changed header
 * is a miss, and processes that build at once need no lock.
 */
#include "plugins/backend/cpu/build.h"

#include "plugins/backend/cpu/compiler.h"
#include "plugins/backend/cpu/headers.h"
#include "plugins/common/kernels/toolchain.h"
#include "plugins/common/temporary.h"

#include <errno.h>
#include <glib/gstdio.h>

/* -g gives the signature. -Bsymbolic lets a kernel share its name with a function of libc. */
#define USUAL_FLAGS "-O2 -g -ffp-contract=off -fPIC -shared -Wl,-Bsymbolic -Wl,-z,defs"
#define SANITIZE_FLAGS                                                                             \
    "-O1 -fsanitize=kernel-address,bounds -fsanitize-undefined-trap-on-error "                     \
    "-fsanitize-recover=kernel-address -include tenspect/sanitize.h"
/* What GCC does by itself for kernel-address. And Clang's traps would lose their lines. */
#define CLANG_SANITIZE_FLAGS                                                                       \
    "-mllvm -asan-instrumentation-with-call-threshold=0 -mllvm -asan-stack=0 "                     \
    "-mllvm -asan-globals=0 -fno-sanitize=local-bounds -fno-sanitize-trap=all "                    \
    "-fno-sanitize-link-runtime"
/* A trap would not tell this from a bad index. sanitize.h has the handlers that GCC would link. */
#define ALIGNMENT_FLAGS                                                                            \
    "-fsanitize=alignment -fno-sanitize-undefined-trap-on-error -nodefaultlibs "                   \
    "-Wl,--no-as-needed -lstdc++ -lgcc_s -lc"

typedef struct {
    const TspHost *host;
    const Recipe *recipe;
    char *compiler;     /* Its path. */
    GPtrArray *command; /* Up to the file. */
    GPtrArray *options;
    Temporary work;
} Build;

static void
build_clear(Build *build)
{
    g_free(build->compiler);
    g_ptr_array_unref(build->command);
    g_ptr_array_unref(build->options);
    temporary_clear(&build->work);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Build, build_clear)

static gboolean
find_compiler(Build *build)
{
    const TspHost *host = build->host;
    gboolean is_cxx = build->recipe->is_cxx;
    const char *chosen =
        host->option(host, is_cxx ? "cxx" : "compiler")->text ?: g_getenv(is_cxx ? "CXX" : "CC");
    if (!toolchain_add_words(host, build->command, chosen ?: ""))
        return FALSE;
    if (build->command->len == 0)
        g_ptr_array_add(build->command, g_strdup(is_cxx ? "c++" : "cc"));
    build->compiler = g_find_program_in_path(build->command->pdata[0]);
    return build->compiler != NULL ||
           host->unavailable(host, "the %s compiler '%s' was not found", is_cxx ? "C++" : "C",
                             (char *)build->command->pdata[0]) == 0;
}

static gboolean
is_clang(const Build *build)
{
    g_autofree char *real = realpath(build->compiler, NULL);
    gboolean found = real != NULL && strstr(real, "clang") != NULL;
    for (guint i = 0; i < build->command->len; i++)
        found |= g_str_has_prefix(build->command->pdata[i], "clang");
    return found;
}

static gboolean
add_flags(Build *build, const char *folder)
{
    const TspHost *host = build->host;
    const Recipe *recipe = build->recipe;
    gboolean sanitizes = host->option(host, "sanitize")->integer != 0;
    g_autoptr(GString) flags = g_string_new(USUAL_FLAGS);
    g_string_append_printf(flags, " %s", recipe->flags ?: "");
    if (sanitizes)
        g_string_append_printf(flags, " %s %s", SANITIZE_FLAGS,
                               is_clang(build) ? CLANG_SANITIZE_FLAGS : "");
    if (sanitizes && recipe->needs_alignment)
        g_string_append(flags, " " ALIGNMENT_FLAGS);
    if (recipe->prelude != NULL)
        g_string_append_printf(flags, " -include tenspect/%s", recipe->prelude);
    if (!sanitizes && recipe->prelude == NULL)
        return toolchain_add_words(host, build->command, flags->str);

    g_autofree char *headers = headers_write(host, folder);
    g_ptr_array_add(build->command, g_strconcat("-I", headers, NULL));
    return headers != NULL && toolchain_add_words(host, build->command, flags->str);
}

static gboolean
add_options(Build *build)
{
    if (!toolchain_add_words(build->host, build->options, build->recipe->options))
        return FALSE;
    for (const char *const *start = build->recipe->ignored_options; start != NULL && *start != NULL;
         start++) {
        for (guint i = build->options->len; i-- > 0;) {
            if (g_str_has_prefix(build->options->pdata[i], *start))
                g_ptr_array_remove_index(build->options, i);
        }
    }
    return TRUE;
}

/* The words are borrowed. `inputs` and `outputs` end with NULL. */
static GPtrArray *
join_command(const Build *build, const char *const *inputs, const char *const *outputs)
{
    GPtrArray *words = g_ptr_array_new();
    g_ptr_array_extend(words, build->command, NULL, NULL);
    while (*inputs != NULL)
        g_ptr_array_add(words, (char *)*inputs++);
    g_ptr_array_extend(words, build->options, NULL, NULL);
    while (*outputs != NULL)
        g_ptr_array_add(words, (char *)*outputs++);
    return words;
}

static char *
command_key(const GPtrArray *command, const char *compiler, const char *ending)
{
    GStatBuf status = {0};
    g_stat(compiler, &status);
    g_autofree char *folder = g_get_current_dir();
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s\n%s\n%lld %lld\n%s\n%s", PACKAGE_VERSION, compiler,
                    (long long)status.st_size, (long long)status.st_mtime, folder, ending ?: "");
    static const char *const search_paths[] = {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH",
                                               "LIBRARY_PATH"};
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
        if ((at[0] == '\\' && (at[1] == ' ' || at[1] == '\t' || at[1] == '#')) ||
            (at[0] == '$' && at[1] == '$')) {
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
has_unlisted_inputs(const GPtrArray *options)
{
    for (guint i = 0; i < options->len; i++) {
        const char *word = options->pdata[i];
        if (g_str_has_prefix(word, "-L") || g_file_test(word, G_FILE_TEST_IS_REGULAR))
            return TRUE;
    }
    return FALSE;
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `output` is optional. */
static gboolean
run_compiler(const Build *build, const char *const *inputs, const char *const *outputs,
             char **output)
{
    const TspHost *host = build->host;
    g_autoptr(GPtrArray) words = join_command(build, inputs, outputs);
    g_autofree char *log = NULL;
    g_autoptr(GError) error = NULL;
    int status = 0;
    if (!compiler_run(words, build->work.path, output, &log, &status, &error))
        return host->fail(host, "%s", error->message) == 0;
    g_autofree char *why =
        status != 0 && build->recipe->explain != NULL ? build->recipe->explain(log) : NULL;
    return status == 0 || host->fail(host, "%s does not compile%s:\n%s", build->recipe->file,
                                     why ?: "", g_strchomp(log)) == 0;
}

static gboolean
compile(const Build *build, const char *library, const char *dependencies)
{
    const Recipe *recipe = build->recipe;
    const char *const *input =
        WORDS("-x", recipe->is_cxx ? "c++" : "c", recipe->file, "-x", "none");
    if (recipe->rewrite == NULL)
        return run_compiler(
            build, input, WORDS("-lm", "-MMD", "-MT", "kernel", "-MF", dependencies, "-o", library),
            NULL);

    g_autofree char *preprocessed = NULL;
    if (!run_compiler(build, input, WORDS("-E", "-MMD", "-MT", "kernel", "-MF", dependencies),
                      &preprocessed))
        return FALSE;
    g_autofree char *rewritten = recipe->rewrite(preprocessed);
    /* In preprocessed source, only the short form of #line is known. */
    g_autoptr(GString) text = g_string_new(recipe->ending);
    g_string_replace(text, "\n#line ", "\n# ", 0);
    g_string_prepend(text, rewritten);

    g_autofree char *path = g_strconcat(library, ".ii", NULL);
    g_autoptr(GError) error = NULL;
    return g_file_set_contents_full(path, text->str, -1, G_FILE_SET_CONTENTS_NONE, 0600, &error)
               ? run_compiler(build, WORDS(path), WORDS("-lm", "-o", library), NULL)
               : build->host->fail(build->host, "%s", error->message) == 0;
}

static char *
refuse_cache(const Build *build, const char *folder, int code)
{
    build->host->fail(build->host, "cannot write in %s: %s", folder, g_strerror(code));
    return NULL;
}

static char *
build_anew(Build *build, const char *folder, const char *stem, const char *dependencies)
{
    int code = temporary_make_folder(&build->work, folder, "build", 0700);
    if (code != 0)
        return refuse_cache(build, folder, code);
    g_autofree char *new_library = g_build_filename(build->work.path, "kernel.so", NULL);
    g_autofree char *new_dependencies = g_strconcat(new_library, ".d", NULL);
    if (!compile(build, new_library, new_dependencies))
        return NULL;
    g_autofree char *library =
        library_path(stem, new_dependencies) ?: g_strdup_printf("%s.%08x.so", stem, g_random_int());
    if (g_rename(new_library, library) != 0)
        return refuse_cache(build, folder, errno);
    g_rename(new_dependencies, dependencies);
    return g_steal_pointer(&library);
}

char *
build_library(const TspHost *host, const Recipe *recipe)
{
    g_auto(Build) build = {host, recipe, .command = g_ptr_array_new_with_free_func(g_free),
                           .options = g_ptr_array_new_with_free_func(g_free)};
    g_autofree char *folder = toolchain_cache_folder("cpu");
    if (folder == NULL)
        host->fail(host, "neither %s nor %s can hold compiled kernels; set XDG_CACHE_HOME",
                   g_get_user_cache_dir(), g_get_tmp_dir());
    if (folder == NULL || !find_compiler(&build) || !add_flags(&build, folder) ||
        !add_options(&build))
        return NULL;

    g_autoptr(GPtrArray) command = join_command(&build, WORDS(recipe->file), WORDS("-lm"));
    g_autofree char *key = command_key(command, build.compiler, recipe->ending);
    g_autofree char *stem = g_strdup_printf("%s/%.32s", folder, key);
    g_autofree char *dependencies = g_strconcat(stem, ".d", NULL);
    g_autofree char *cached = library_path(stem, dependencies);
    if (cached != NULL && g_file_test(cached, G_FILE_TEST_EXISTS) &&
        !has_unlisted_inputs(build.options))
        return g_steal_pointer(&cached);

    return build_anew(&build, folder, stem, dependencies);
}

char *
build_c_library(const TspHost *host, const TspLaunch *launch, const char *prelude)
{
    return build_library(host, &(Recipe){launch->file, launch->options, .prelude = prelude,
                                         .flags = "-Werror=implicit-function-declaration"});
}
