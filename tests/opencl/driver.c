/*
 * A layer that makes the driver below it behave as some others do. With DRIVER_CACHE it caches
 * binaries there by their source alone. With DRIVER_FAULT it fails every launch: by its "event",
 * or only in a later "read" or "finish". It also has a few extensions.
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <glib.h>
#include <tenspect/types.h>

static cl_icd_dispatch next, own;
static gboolean has_launched;
static char *cache_file; /* Of the latest program. */

static gboolean
fails(const char *how)
{
    return has_launched && g_strcmp0(g_getenv("DRIVER_FAULT"), how) == 0;
}

static cl_int
launch(cl_command_queue queue, cl_kernel kernel, cl_uint ndim, const size_t *offset,
       const size_t *global, const size_t *local, cl_uint count, const cl_event *waits,
       cl_event *event)
{
    has_launched = TRUE;
    return next.clEnqueueNDRangeKernel(queue, kernel, ndim, offset, global, local, count, waits,
                                       event);
}

static cl_int
get_event_info(cl_event event, cl_event_info key, size_t size, void *value, size_t *size_out)
{
    cl_int code = next.clGetEventInfo(event, key, size, value, size_out);
    if (key == CL_EVENT_COMMAND_EXECUTION_STATUS && fails("event") &&
        *(cl_int *)value == CL_COMPLETE)
        *(cl_int *)value = CL_OUT_OF_RESOURCES;
    return code;
}

static cl_int
wait_for_events(cl_uint count, const cl_event *events)
{
    return next.clWaitForEvents(count, events)
               ?: (fails("event") ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_SUCCESS);
}

static cl_int
read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
            void *to, cl_uint count, const cl_event *waits, cl_event *event)
{
    return fails("read") ? CL_OUT_OF_RESOURCES
                         : next.clEnqueueReadBuffer(queue, buffer, blocks, offset, size, to, count,
                                                    waits, event);
}

static cl_int
finish(cl_command_queue queue)
{
    return next.clFinish(queue) ?: (fails("finish") ? CL_OUT_OF_RESOURCES : CL_SUCCESS);
}

static cl_program
create_program(cl_context context, cl_uint count, const char **texts, const size_t *lengths,
               cl_int *code)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA1, texts[0], -1);
    g_autofree char *binary = NULL;
    size_t size = 0;
    g_free(cache_file);
    cache_file = g_strdup_printf("%s/%s.binary", g_getenv("DRIVER_CACHE"), digest);
    if (!g_file_get_contents(cache_file, &binary, &size, NULL))
        return next.clCreateProgramWithSource(context, count, texts, lengths, code);
    cl_device_id device = NULL;
    next.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
    return next.clCreateProgramWithBinary(context, 1, &device, &size,
                                          (const unsigned char **)&binary, NULL, code);
}

static cl_int
build_program(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
              void(CL_CALLBACK *notify)(cl_program, void *), void *data)
{
    size_t size = 0;
    cl_int code =
        next.clBuildProgram(program, count, devices, options, notify, data)
            ?: next.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    g_autofree char *binary = g_malloc(size + 1);
    code =
        code ?: next.clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL);
    if (code == CL_SUCCESS)
        g_file_set_contents(cache_file, binary, (gssize)size, NULL);
    return code;
}

/* Intel's unified shared memory is SVM here. */
static void *
allocate_shared(cl_context context, G_GNUC_UNUSED cl_device_id device,
                G_GNUC_UNUSED const cl_ulong *properties, size_t size, cl_uint alignment,
                G_GNUC_UNUSED cl_int *code)
{
    return next.clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, size,
                           alignment);
}

static cl_int
free_shared(cl_context context, void *address)
{
    next.clSVMFree(context, address);
    return CL_SUCCESS;
}

static cl_int
launch_in_line(cl_command_queue queue, cl_kernel kernel, size_t count)
{
    return launch(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL);
}

static cl_int
replay(G_GNUC_UNUSED cl_command_queue queue, G_GNUC_UNUSED void *recording)
{
    return CL_SUCCESS;
}

static void *
find_extension(cl_platform_id platform, const char *name)
{
    if (g_str_equal(name, "clSetKernelArgMemPointerINTEL"))
        return next.clSetKernelArgSVMPointer;
    if (g_str_equal(name, "clEnqueueMemcpyINTEL"))
        return next.clEnqueueSVMMemcpy;
    if (g_str_equal(name, "clSharedMemAllocINTEL"))
        return allocate_shared;
    if (g_str_equal(name, "clMemFreeINTEL"))
        return free_shared;
    if (g_str_equal(name, "clEnqueueLineKernelACME"))
        return launch_in_line;
    if (g_str_equal(name, "clEnqueueRecordingACME"))
        return replay;
    return next.clGetExtensionFunctionAddressForPlatform(platform, name);
}

TSP_EXPORT cl_int
clGetLayerInfo(cl_layer_info param_name, G_GNUC_UNUSED size_t param_value_size, void *param_value,
               G_GNUC_UNUSED size_t *param_value_size_ret)
{
    if (param_name != CL_LAYER_API_VERSION || param_value == NULL)
        return CL_INVALID_VALUE;
    *(cl_layer_api_version *)param_value = CL_LAYER_API_VERSION_100;
    return CL_SUCCESS;
}

TSP_EXPORT cl_int
clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch, cl_uint *num_entries_ret,
            const cl_icd_dispatch **layer_dispatch_ret)
{
    *num_entries_ret = MIN(num_entries, sizeof own / sizeof(void *));
    memcpy(&next, target_dispatch, *num_entries_ret * sizeof(void *));
    own = next;
    own.clEnqueueNDRangeKernel = launch;
    own.clGetEventInfo = get_event_info;
    own.clWaitForEvents = wait_for_events;
    own.clEnqueueReadBuffer = read_buffer;
    own.clFinish = finish;
    own.clGetExtensionFunctionAddressForPlatform = find_extension;
    if (g_getenv("DRIVER_CACHE") != NULL) {
        own.clCreateProgramWithSource = create_program;
        own.clBuildProgram = build_program;
    }
    *layer_dispatch_ret = &own;
    return CL_SUCCESS;
}
