#include "lib/gpu/runtime.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>

/* A library that is there but lacks one of its own gets a fuller message than an absent one. */
static void *
try_library(const char *path, char **problem)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const char *reason = library == NULL ? dlerror() : NULL;
    g_autofree char *absent = g_strconcat(path, ": cannot open shared object file", NULL);
    if (reason != NULL && *problem == NULL && !g_str_has_prefix(reason, absent))
        *problem = g_strdup_printf("%s cannot be loaded: %s", path, reason);
    return library;
}

static void
add_folder(GPtrArray *paths, const char *home, const char *below, const char *const *names)
{
    for (; *names != NULL; names++)
        g_ptr_array_add(paths, g_build_filename(home, below, *names, NULL));
}

static void
add_home(GPtrArray *paths, const char *home, const char *const *names)
{
    if (home == NULL || !g_path_is_absolute(home))
        return;
    add_folder(paths, home, "lib", names);
    add_folder(paths, home, "lib64", names);
}

/* Many machines have a toolkit only as the wheels that PyTorch brings. */
static void
add_wheels(GPtrArray *paths, const char *const *names)
{
    g_autofree char *python = g_find_program_in_path("python3");
    g_autofree char *around = python != NULL ? g_canonicalize_filename("../..", python) : NULL;
    g_autofree char *user = g_build_filename(g_get_home_dir(), ".local", NULL);
    const char *prefixes[] = {g_getenv("VIRTUAL_ENV"), g_getenv("CONDA_PREFIX"), around, user,
                              "/usr/local"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        for (size_t j = 0; prefixes[i] != NULL && vendor.wheel_folders[j] != NULL; j++) {
            g_autofree char *pattern = g_build_filename(prefixes[i], "lib/python3*/*-packages",
                                                        vendor.wheel_folders[j], NULL);
            glob_t found = {0};
            glob(pattern, 0, NULL, &found);
            for (size_t k = 0; k < found.gl_pathc; k++)
                add_home(paths, found.gl_pathv[k], names);
            globfree(&found);
        }
    }
}

static GPtrArray *
list_candidates(const char *chosen, const char *const *names)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    if (chosen != NULL) {
        g_ptr_array_add(paths, g_strdup(chosen));
        return paths;
    }
    for (size_t i = 0; vendor.home_variables[i] != NULL; i++)
        add_home(paths, g_getenv(vendor.home_variables[i]), names);
    add_folder(paths, "", "", names);
    add_home(paths, vendor.usual_home, names);
    if (vendor.wheel_folders != NULL)
        add_wheels(paths, names);
    return paths;
}

void *
runtime_open_library(const char *chosen, const char *const *names, LibrarySuits suits,
                     const void *need, char **problem)
{
    g_autoptr(GPtrArray) paths = list_candidates(chosen, names);
    g_autofree char *reason = NULL;
    void *first = NULL;
    for (guint i = 0; i < paths->len; i++) {
        void *library = try_library(paths->pdata[i], &reason);
        if (library != NULL && (suits == NULL || suits(library, need)))
            return library;
        first = first ?: library;
    }
    g_autofree char *list = g_strjoinv(", ", (char **)names);
    if (first == NULL)
        *problem = g_steal_pointer(&reason) ?: g_strdup_printf("found no %s", chosen ?: list);
    return first;
}

const char *
runtime_bind(void *library, const char *const *names, size_t count, void *calls)
{
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, names[i]);
        if (function == NULL)
            return names[i];
        memcpy((char *)calls + i * sizeof function, &function, sizeof function);
    }
    return NULL;
}

const char *
runtime_library_path(void *library)
{
    struct link_map *loaded = NULL;
    return dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0 ? loaded->l_name : "";
}

int
runtime_start(const TspHost *host, Runtime *runtime)
{
    g_autofree char *problem = NULL;
    runtime->library = runtime_open_library(host->option(host, "runtime")->text, vendor.runtimes,
                                            NULL, NULL, &problem);
    if (runtime->library == NULL)
        return host->unavailable(host, "%s is not installed: %s", vendor.runtime_name, problem);
    const char *path = runtime_library_path(runtime->library);
    const char *missing = runtime_bind(runtime->library, vendor.call_names,
                                       sizeof(GpuCalls) / sizeof(void *), &runtime->call);
    if (missing != NULL)
        return host->unavailable(host, "%s lacks the function %s", path, missing);

    int count = 0, code = runtime->call.init(0);
    if (code == 0)
        code = runtime->call.count_devices(&count);
    if (code == 0 && count > 0)
        return count;
    if (code == 0 || code == GPU_NO_DEVICE || code == GPU_INVALID_DEVICE)
        return host->unavailable(host, "there is no %s device, says %s", vendor.name, path);
    return host->unavailable(host, "%s does not start: %s (%d)", path,
                             vendor.error_name(runtime, code), code);
}

int
runtime_check(const TspHost *host, const Runtime *runtime, int code, const char *doing)
{
    return code == 0 ? 0
                     : host->fail(host, "%s failed: %s (%d)", doing,
                                  vendor.error_name(runtime, code), code);
}

int
runtime_attribute(const Runtime *runtime, int device, GpuAttribute attribute, int dim)
{
    int value = 0;
    return runtime->call.device_attribute(&value, vendor.attributes[attribute] + dim, device) == 0
               ? value
               : 0;
}
