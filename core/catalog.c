#include "core/catalog.h"

#include "core/config/options.h"
#include "core/error.h"
#include "core/flow/host.h"
#include "core/value.h"
#include "core/worker/worker.h"
#include "lib/base/names.h"

static TspValue
describe_plugin(TspPluginKind kind, const char *name)
{
    TspValue map = {.type = TSP_VALUE_MAP};
    g_autofree char *path = plugin_path(kind, name);
    value_add(&map, (TspValue)TSP_TEXT("kind", plugin_kind_name(kind)));
    value_add(&map, (TspValue)TSP_TEXT("name", name));
    value_add(&map, (TspValue)TSP_TEXT("path", path));

    g_autoptr(GError) error = NULL;
    const Plugin *plugin = plugin_load(kind, name, &error);
    const TspPlugin *table = plugin != NULL ? &plugin->table : &(TspPlugin){0};
    value_add(&map, (TspValue)TSP_TEXT("error", plugin == NULL ? error->message : NULL));
    value_add(&map, (TspValue)TSP_TEXT("summary", table->summary));
    value_adopt(&map, "options", options_describe(table->options));
    value_adopt(&map, "launch_options", options_describe(table->launch_options));
    return map;
}

TspValue *
catalog_plugins(const char *name)
{
    TspValue list = {.type = TSP_VALUE_LIST};
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
    for (TspPluginKind kind = TSP_KIND_BACKEND; kind <= TSP_KIND_ANALYSIS; kind++) {
        GPtrArray *names = plugin_names(kind);
        for (guint i = 0; i < names->len; i++) {
            if (name == NULL || g_str_equal(name, names->pdata[i]))
                value_adopt(&list, NULL, describe_plugin(kind, names->pdata[i]));
        }
        g_ptr_array_extend_and_steal(all, names);
    }
    if (name == NULL || list.count > 0)
        return g_memdup2(&list, sizeof list);

    g_autofree char *hint = names_suggest(name, all);
    error_publish(g_error_new(CORE_ERROR, ERROR_FAILED, "unknown plugin '%s'%s", name, hint));
    return NULL;
}

static gboolean
collect_device(void *context, const TspEvent *event, G_GNUC_UNUSED GError **error)
{
    if (event->type == TSP_EVENT_DEVICE) {
        const TspValue *properties = &event->device->properties;
        const TspValue items[] = {TSP_INT("index", ((TspValue *)context)->count),
                                  TSP_TEXT("name", event->device->name),
                                  TSP_MAP("properties", properties->items, properties->count)};
        value_add(context, (TspValue)TSP_MAP(NULL, items, G_N_ELEMENTS(items)));
    }
    return TRUE;
}

static TspValue
describe_backend(const char *name)
{
    TspValue map = {.type = TSP_VALUE_MAP}, devices = {.type = TSP_VALUE_LIST};
    g_autoptr(GError) error = NULL;
    g_autoptr(Run) run = run_new(&host_functions, NULL);
    g_autoptr(Flow) flow = flow_new(run, collect_device, &devices);
    const Plugin *plugin = plugin_load(TSP_KIND_BACKEND, name, &error);
    g_autoptr(Worker) worker = plugin != NULL ? worker_start(plugin, flow, -1, &error) : NULL;
    if (worker != NULL)
        worker_list_devices(worker, &error);

    value_add(&map, (TspValue)TSP_TEXT("backend", name));
    value_adopt(&map, "devices", devices);
    value_add(&map, (TspValue)TSP_TEXT("error", error != NULL ? error->message : NULL));
    value_add(&map,
              (TspValue)TSP_FLAG("unavailable", error != NULL && error->code == ERROR_UNAVAILABLE));
    return map;
}

TspValue *
catalog_devices(void)
{
    TspValue list = {.type = TSP_VALUE_LIST};
    g_autoptr(GPtrArray) names = plugin_names(TSP_KIND_BACKEND);
    for (guint i = 0; i < names->len; i++)
        value_adopt(&list, NULL, describe_backend(names->pdata[i]));
    return g_memdup2(&list, sizeof list);
}
