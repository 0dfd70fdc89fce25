#include "plugins/common/gpu/runtime.h"

#include <dlfcn.h>
#include <link.h>

/* A library that is there but lacks one of its own is worth more words than one that is absent. */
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

static void *
try_folder(const char *home, const char *below, const char *const *names, char **problem)
{
    void *library = NULL;
    for (; library == NULL && *names != NULL; names++) {
        g_autofree char *path = g_build_filename(home, below, *names, NULL);
        library = try_library(path, problem);
    }
    return library;
}

static void *
try_home(const char *home, const char *const *names, char **problem)
{
    if (home == NULL || !g_path_is_absolute(home))
        return NULL;
    return try_folder(home, "lib", names, problem) ?: try_folder(home, "lib64", names, problem);
}

void *
runtime_open_library(const char *chosen, const char *const *names, char **problem)
{
    g_autofree char *first = NULL;
    void *library = chosen != NULL ? try_library(chosen, &first) : NULL;
    for (size_t i = 0; chosen == NULL && library == NULL && vendor.home_variables[i] != NULL; i++)
        library = try_home(g_getenv(vendor.home_variables[i]), names, &first);
    if (chosen == NULL && library == NULL)
        library = try_folder("", "", names, &first) ?: try_home(vendor.usual_home, names, &first);

    g_autofree char *list = g_strjoinv(", ", (char **)names);
    if (library == NULL)
        *problem = g_steal_pointer(&first) ?: g_strdup_printf("found no %s", chosen ?: list);
    return library;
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
    runtime->library =
        runtime_open_library(host->option(host, "runtime")->text, vendor.runtimes, &problem);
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
