#include "plugins/backend/opencl/devices.h"

enum {
    MOST_PER_QUERY = 256
};

/* NULL after unavailable(), where there are none. */
static GPtrArray *
list_devices(const TspHost *host)
{
    cl_platform_id platforms[MOST_PER_QUERY];
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(MOST_PER_QUERY, platforms, &platform_count) != CL_SUCCESS)
        platform_count = 0;

    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (cl_uint i = 0; i < MIN(platform_count, MOST_PER_QUERY); i++) {
        cl_device_id devices[MOST_PER_QUERY];
        cl_uint count = 0;
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MOST_PER_QUERY, devices, &count) !=
            CL_SUCCESS)
            continue;
        for (cl_uint j = 0; j < MIN(count, MOST_PER_QUERY); j++)
            g_ptr_array_add(all, devices[j]);
    }
    if (all->len > 0)
        return g_steal_pointer(&all);
    host->unavailable(host, "no OpenCL %s was found; install a driver, such as pocl-opencl-icd",
                      platform_count == 0 ? "platform" : "device");
    return NULL;
}

static int
emit_device(const TspHost *host, cl_device_id id)
{
    g_autofree char *name = api_device_text(id, CL_DEVICE_NAME);
    g_autofree char *platform = api_platform_text(id, CL_PLATFORM_NAME);
    g_autofree char *version = api_device_text(id, CL_DEVICE_VERSION);
    g_autofree char *driver = api_device_text(id, CL_DRIVER_VERSION);
    uint64_t type = api_device_number(id, CL_DEVICE_TYPE);
    const TspValue properties[] = {
        TSP_TEXT("type", type & CL_DEVICE_TYPE_CPU   ? "cpu"
                         : type & CL_DEVICE_TYPE_GPU ? "gpu"
                                                     : "accelerator"),
        TSP_TEXT("platform", platform),
        TSP_TEXT("version", version),
        TSP_TEXT("driver", driver),
        TSP_INT("compute_units", api_device_number(id, CL_DEVICE_MAX_COMPUTE_UNITS)),
        TSP_INT("memory_bytes", api_device_number(id, CL_DEVICE_GLOBAL_MEM_SIZE)),
        TSP_INT("local_memory_bytes", api_device_number(id, CL_DEVICE_LOCAL_MEM_SIZE)),
        TSP_INT("max_work_group", api_device_number(id, CL_DEVICE_MAX_WORK_GROUP_SIZE)),
    };
    TspDevice device = {.name = name,
                        .properties = TSP_MAP(NULL, properties, G_N_ELEMENTS(properties))};
    return host->emit(host, &(TspEvent){.type = TSP_EVENT_DEVICE, .device = &device});
}

int
devices_emit_all(const TspHost *host)
{
    g_autoptr(GPtrArray) all = list_devices(host);
    for (guint i = 0; all != NULL && i < all->len; i++) {
        if (emit_device(host, all->pdata[i]) < 0)
            return -1;
    }
    return all != NULL ? 0 : -1;
}

static char *
full_name(cl_device_id device)
{
    g_autofree char *name = api_device_text(device, CL_DEVICE_NAME);
    g_autofree char *platform = api_platform_text(device, CL_PLATFORM_NAME);
    return g_strdup_printf("%s (%s)", name, platform);
}

static gboolean
matches(cl_device_id device, guint index, const char *wanted)
{
    guint64 number = 0;
    if (g_ascii_string_to_unsigned(wanted, 10, 0, G_MAXUINT64, &number, NULL))
        return number == index;
    /* PoCL spells its name out, but nobody else does. */
    g_autofree char *name = full_name(device);
    g_autofree char *version = api_platform_text(device, CL_PLATFORM_VERSION);
    return strcasestr(name, wanted) != NULL || strcasestr(version, wanted) != NULL;
}

/* Its packages do not register it, lest programs pick a simulator. The worker is ours alone. */
static void
register_oclgrind(void)
{
    static const char *const folders[] = {"/usr/lib/oclgrind", "/usr/lib64", "/usr/lib",
                                          "/usr/local/lib"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *library = g_build_filename(folders[i], "liboclgrind-rt-icd.so", NULL);
        if (g_file_test(library, G_FILE_TEST_EXISTS))
            g_setenv("OCL_ICD_VENDORS", library, FALSE);
    }
}

cl_device_id
devices_choose(const TspHost *host, const char *wanted)
{
    if (wanted != NULL && g_ascii_strcasecmp(wanted, "oclgrind") == 0)
        register_oclgrind();
    g_autoptr(GPtrArray) all = list_devices(host);
    if (all == NULL)
        return NULL;
    g_autoptr(GString) known = g_string_new(NULL);
    for (guint i = 0; i < all->len; i++) {
        if (wanted == NULL || matches(all->pdata[i], i, wanted))
            return emit_device(host, all->pdata[i]) == 0 ? all->pdata[i] : NULL;
        g_autofree char *name = full_name(all->pdata[i]);
        g_string_append_printf(known, "%s%u: %s", i > 0 ? "; " : "", i, name);
    }
    host->unavailable(host, "there is no device '%s'; this machine has %s", wanted, known->str);
    return NULL;
}
