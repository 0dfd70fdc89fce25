/* What the loader calls. */
#include "attach/opencl/buffers.h"
#include "attach/opencl/commands.h"
#include "attach/opencl/events.h"
#include "attach/opencl/extensions.h"
#include "attach/opencl/faults.h"
#include "attach/opencl/kernels.h"
#include "attach/opencl/launch.h"
#include "attach/opencl/programs.h"
#include "attach/opencl/transfers.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* ocl-icd 2.3.5 turns down a layer without these, and older headers have neither. */
TSP_EXPORT cl_int clInitLayerWithProperties(cl_uint, const cl_icd_dispatch *, cl_uint *,
                                            const cl_icd_dispatch **, const cl_properties *);
TSP_EXPORT cl_int clDeinitLayer(void);

static pid_t own_process;

static void
at_exit(void)
{
    /* A forked child has none of the driver's threads, and the commands are its parent's. */
    if (getpid() != own_process)
        return;
    commands_abandon(gaps_conclude);
    for (guint i = 0; i < settings.types->len; i++) {
        const TypeRule *rule = &g_array_index(settings.types, TypeRule, i);
        if (!rule->was_used && !settings.times_only && launch_count() > 0)
            layer_note("--types: no parameter of a kernel that ran matches %s:%s", rule->kernel,
                       rule->name);
    }
}

static void
install(cl_icd_dispatch *hooks)
{
    g_autoptr(GError) error = NULL;
    if (!tsp_capturing())
        return;
    if (!layer_settings_read(&settings, &error)) {
        fprintf(stderr, "tenspect: warning: OpenCL is not captured: %s\n", error->message);
        return;
    }
    buffers_hook(hooks);
    commands_hook(hooks);
    events_hook(hooks);
    extensions_hook(hooks);
    faults_hook(hooks);
    kernels_hook(hooks);
    launch_hook(hooks);
    programs_hook(hooks);
    queues_hook(hooks);
    transfers_hook(hooks);
    own_process = getpid();
    /* After capture has started, so that this runs before the run is closed. */
    atexit(at_exit);
}

TSP_EXPORT cl_int
clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
               size_t *param_value_size_ret)
{
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (param_name != CL_LAYER_API_VERSION ||
        (param_value != NULL && param_value_size < sizeof version))
        return CL_INVALID_VALUE;
    if (param_value != NULL)
        memcpy(param_value, &version, sizeof version);
    if (param_value_size_ret != NULL)
        *param_value_size_ret = sizeof version;
    return CL_SUCCESS;
}

/* We call into it until the process ends, so the program's dlclose() must leave it there. */
static void
pin_library(const void *address)
{
    Dl_info library;
    if (dladdr(address, &library) != 0 && library.dli_fname != NULL)
        dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/*
 * A process can have several loaders, as a Python package may bring its own. Their handles are the
 * drivers', so our hooks serve them all by calling down through the first.
 */
static cl_int
join_loader(const void *loader, cl_uint count, const cl_icd_dispatch *target, cl_uint *count_out,
            const cl_icd_dispatch **table_out)
{
    static cl_icd_dispatch hooks;
    static GSList *tables; /* A loader may use its table until the end. */
    static gsize is_installed;
    if (target == NULL || count_out == NULL || table_out == NULL)
        return CL_INVALID_VALUE;
    *count_out = MIN(count, sizeof hooks / sizeof(void *));
    if (g_once_init_enter(&is_installed)) {
        memcpy(&next, target, *count_out * sizeof(void *));
        hooks = next;
        install(&hooks);
        if (own_process != 0)
            pin_library(loader);
        g_once_init_leave(&is_installed, TRUE);
    }
    char *table = g_malloc0(sizeof hooks);
    for (size_t at = 0; at < *count_out * sizeof(void *); at += sizeof(void *)) {
        gboolean is_hooked = memcmp((char *)&hooks + at, (char *)&next + at, sizeof(void *)) != 0;
        memcpy(table + at, (const char *)(is_hooked ? &hooks : target) + at, sizeof(void *));
    }
    layer_lock();
    tables = g_slist_prepend(tables, table);
    layer_unlock();
    *table_out = (const cl_icd_dispatch *)table;
    return CL_SUCCESS;
}

TSP_EXPORT cl_int
clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch, cl_uint *num_entries_ret,
            const cl_icd_dispatch **layer_dispatch_ret)
{
    return join_loader(__builtin_return_address(0), num_entries, target_dispatch, num_entries_ret,
                       layer_dispatch_ret);
}

TSP_EXPORT cl_int
clInitLayerWithProperties(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                          cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret,
                          G_GNUC_UNUSED const cl_properties *properties)
{
    return join_loader(__builtin_return_address(0), num_entries, target_dispatch, num_entries_ret,
                       layer_dispatch_ret);
}

/* The loader is about to unload the drivers. */
TSP_EXPORT cl_int
clDeinitLayer(void)
{
    if (getpid() == own_process)
        commands_report();
    return CL_SUCCESS;
}
