#include "lib/gpu/devices.h"

enum {
    NAME_BYTES = 256
};

static char *
device_name(const Runtime *runtime, int device)
{
    char name[NAME_BYTES] = "";
    runtime->call.device_name(name, sizeof name - 1, device);
    /* Some ROCm releases leave the name empty. */
    return *name != '\0' ? g_strdup(name) : vendor.architecture(runtime, device);
}

static int
emit_device(const TspHost *host, const Runtime *runtime, int device)
{
    g_autofree char *name = device_name(runtime, device);
    g_autofree char *architecture = vendor.architecture(runtime, device);
    size_t memory = 0;
    int version = 0;
    runtime->call.device_memory(&memory, device);
    runtime->call.version(&version);
    const TspValue properties[] = {
        TSP_TEXT("type", "gpu"),
        TSP_TEXT("arch", architecture),
        TSP_TEXT("runtime", runtime_library_path(runtime->library)),
        TSP_INT("version", version),
        TSP_INT("compute_units", runtime_attribute(runtime, device, ATTRIBUTE_UNITS, 0)),
        TSP_INT("memory_bytes", memory),
        TSP_INT("local_memory_bytes", runtime_attribute(runtime, device, ATTRIBUTE_SHARED, 0)),
        TSP_INT("max_work_group", runtime_attribute(runtime, device, ATTRIBUTE_THREADS, 0)),
        TSP_INT("warp_size", runtime_attribute(runtime, device, ATTRIBUTE_WARP, 0)),
    };
    TspDevice described = {.name = name,
                           .properties = TSP_MAP(NULL, properties, G_N_ELEMENTS(properties))};
    return host->emit(host, &(TspEvent){.type = TSP_EVENT_DEVICE, .device = &described});
}

static int
get_device(const TspHost *host, const Runtime *runtime, int ordinal, int *device)
{
    return runtime_check(host, runtime, runtime->call.get_device(device, ordinal),
                         "finding the device");
}

int
devices_emit_all(const TspHost *host)
{
    Runtime runtime = {0};
    int count = runtime_start(host, &runtime);
    for (int ordinal = 0, device = 0; ordinal < count; ordinal++) {
        if (get_device(host, &runtime, ordinal, &device) < 0 ||
            emit_device(host, &runtime, device) < 0)
            return -1;
    }
    return count < 0 ? -1 : 0;
}

int
devices_choose(const TspHost *host, Runtime *runtime, int *device)
{
    const char *wanted = host->option(host, "device")->text ?: "0";
    guint64 number = 0;
    gboolean by_number = g_ascii_string_to_unsigned(wanted, 10, 0, G_MAXUINT64, &number, NULL);
    g_autoptr(GString) known = g_string_new(NULL);
    int count = runtime_start(host, runtime);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        if (get_device(host, runtime, ordinal, device) < 0)
            return -1;
        g_autofree char *name = device_name(runtime, *device);
        g_autofree char *architecture = vendor.architecture(runtime, *device);
        g_autofree char *both = g_strdup_printf("%s (%s)", name, architecture);
        g_string_append_printf(known, "%s%d: %s", ordinal > 0 ? "; " : "", ordinal, both);
        if (by_number ? number != (guint64)ordinal : strcasestr(both, wanted) == NULL)
            continue;
        if (runtime_check(host, runtime, vendor.activate(runtime, *device), "opening the device") <
            0)
            return -1;
        return emit_device(host, runtime, *device);
    }
    return count < 0 ? -1
                     : host->unavailable(host, "there is no device '%s'; this machine has %s",
                                         wanted, known->str);
}
