#include "attach/opencl/queues.h"

enum {
    LONGEST_NAME = 256
};

/* An entry stays until its handle is used again. */
static GHashTable *queues, *devices;

static void
emit_device(cl_device_id id, const char *name)
{
    char driver[LONGEST_NAME] = "", version[LONGEST_NAME] = "";
    cl_ulong memory = 0;
    cl_uint units = 0;
    next.clGetDeviceInfo(id, CL_DRIVER_VERSION, sizeof driver - 1, driver, NULL);
    next.clGetDeviceInfo(id, CL_DEVICE_VERSION, sizeof version - 1, version, NULL);
    next.clGetDeviceInfo(id, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory, &memory, NULL);
    next.clGetDeviceInfo(id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
    const TspValue properties[] = {TSP_TEXT("version", version), TSP_TEXT("driver", driver),
                                   TSP_INT("compute_units", units),
                                   TSP_INT("memory_bytes", memory)};
    TspDevice device = {name, "opencl", TSP_MAP(NULL, properties, G_N_ELEMENTS(properties))};
    tsp_emit(&(TspEvent){TSP_EVENT_DEVICE, .device = &device});
}

static gboolean
has_name(G_GNUC_UNUSED void *id, void *name, void *wanted)
{
    return g_str_equal(name, wanted);
}

static const char *
device_name(cl_device_id id)
{
    char model[LONGEST_NAME] = "opencl";
    next.clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof model - 1, model, NULL);
    layer_lock();
    char *name = g_hash_table_lookup(devices, id);
    gboolean is_new = name == NULL;
    if (is_new) {
        name = g_hash_table_find(devices, has_name, g_strstrip(model)) == NULL
                   ? g_strdup(model)
                   : g_strdup_printf("%s #%u", model, g_hash_table_size(devices));
        g_hash_table_insert(devices, id, name);
    }
    layer_unlock();
    if (is_new)
        emit_device(id, name);
    return name;
}

const char *
context_device_name(cl_context context)
{
    size_t size = 0;
    next.clGetContextInfo(context, CL_CONTEXT_DEVICES, 0, NULL, &size);
    g_autofree cl_device_id *ids = g_malloc0(size + sizeof *ids);
    next.clGetContextInfo(context, CL_CONTEXT_DEVICES, size, ids, NULL);
    return device_name(ids[0]);
}

void
queue_unref(Queue *queue)
{
    g_atomic_rc_box_release(queue);
}

static cl_command_queue
adopt(cl_command_queue handle, cl_device_id device, gboolean hides_profiling)
{
    static int count;
    if (handle == NULL)
        return NULL;
    Queue *queue = g_atomic_rc_box_new(Queue);
    *queue = (Queue){g_atomic_int_add(&count, 1), device_name(device), hides_profiling};
    layer_insert(queues, handle, queue);
    return handle;
}

Queue *
queue_find(cl_command_queue handle)
{
    if (*settings.rerun == '1')
        return NULL;
    Queue *queue = layer_find(queues, handle);
    cl_device_id device = NULL;
    if (queue != NULL || next.clGetCommandQueueInfo(handle, CL_QUEUE_DEVICE, sizeof device, &device,
                                                    NULL) != CL_SUCCESS)
        return queue;
    /* An extension made it. */
    return layer_find(queues, adopt(handle, device, FALSE));
}

static cl_command_queue
create(cl_context context, cl_device_id device, cl_command_queue_properties flags, cl_int *code)
{
    return adopt(
        next.clCreateCommandQueue(context, device, flags | CL_QUEUE_PROFILING_ENABLE, code), device,
        !(flags & CL_QUEUE_PROFILING_ENABLE));
}

static cl_command_queue
create_with_properties(cl_context context, cl_device_id device, const cl_queue_properties *given,
                       cl_int *code)
{
    g_autoptr(GArray) list = g_array_new(TRUE, TRUE, sizeof *given);
    cl_queue_properties flags = 0;
    for (const cl_queue_properties *pair = given; pair != NULL && pair[0] != 0; pair += 2) {
        if (pair[0] == CL_QUEUE_PROPERTIES)
            flags = pair[1];
        else
            g_array_append_vals(list, pair, 2);
    }
    const cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, flags | CL_QUEUE_PROFILING_ENABLE};
    g_array_append_vals(list, timed, 2);
    gboolean adds = !(flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE));
    return adopt(next.clCreateCommandQueueWithProperties(context, device,
                                                         adds ? (void *)list->data : given, code),
                 device, adds);
}

static cl_int
get_info(cl_command_queue handle, cl_command_queue_info key, size_t size, void *value,
         size_t *size_out)
{
    cl_int code = next.clGetCommandQueueInfo(handle, key, size, value, size_out);
    Queue *queue = key == CL_QUEUE_PROPERTIES ? layer_find(queues, handle) : NULL;
    if (queue != NULL && queue->hides_profiling && code == CL_SUCCESS && value != NULL)
        *(cl_command_queue_properties *)value &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    g_clear_pointer(&queue, queue_unref);
    return code;
}

void
queues_hook(cl_icd_dispatch *hooks)
{
    queues = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)queue_unref);
    devices = g_hash_table_new(NULL, NULL);
    HOOK(hooks, clCreateCommandQueue, create);
    HOOK(hooks, clCreateCommandQueueWithProperties, create_with_properties);
    HOOK(hooks, clGetCommandQueueInfo, get_info);
}
