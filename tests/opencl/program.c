/* An OpenCL program that knows nothing of Tenspect. It takes a folder of kernels and a scene. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MUST(call) g_assert_cmpint(call, ==, CL_SUCCESS)

enum {
    COUNT = 64,
    BYTES = COUNT * sizeof(float),
    THREADS = 4,
    ROUNDS = 25
};

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;

static cl_command_queue
new_queue(cl_command_queue_properties flags)
{
    return clCreateCommandQueue(context, device, flags, NULL);
}

static cl_mem
blank(cl_mem_flags flags)
{
    return clCreateBuffer(context, flags, BYTES, NULL, NULL);
}

/* first, first + 1, ... */
static cl_mem
ramp(float first)
{
    float values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = first + (float)i;
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, values, NULL);
}

/* As a driver may hand it out: we write to it behind the loader's back. */
static cl_mem
dirty(void)
{
    cl_mem buffer = blank(0);
    float *values = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, 0, 0, 0);
    memset(values, 0xff, BYTES);
    MUST(clEnqueueUnmapMemObject(queue, buffer, values, 0, NULL, NULL));
    return buffer;
}

static cl_kernel
kernel_of(const char *name, cl_mem first, cl_mem second)
{
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    MUST(clSetKernelArg(kernel, 0, sizeof first, &first));
    if (second != NULL)
        MUST(clSetKernelArg(kernel, 1, sizeof second, &second));
    if (g_str_equal(name, "root"))
        MUST(clSetKernelArg(kernel, 2, sizeof(float), &(float){0.5f}));
    return kernel;
}

static cl_event
start(cl_command_queue on, cl_kernel kernel, size_t count, cl_event after)
{
    cl_event event = NULL;
    MUST(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &count, NULL, after != NULL,
                                after != NULL ? &after : NULL, &event));
    MUST(clReleaseKernel(kernel));
    return event;
}

static void
launch(const char *name, size_t count, cl_mem first, cl_mem second)
{
    MUST(clReleaseEvent(start(queue, kernel_of(name, first, second), count, NULL)));
}

static void
print(cl_mem buffer, int index)
{
    float value = 0;
    MUST(clEnqueueReadBuffer(queue, buffer, CL_TRUE, index * sizeof value, sizeof value, &value, 0,
                             NULL, NULL));
    printf("%g\n", fabsf(value));
}

static void
chain(float first)
{
    cl_mem integers = blank(0), y = blank(0), z = blank(CL_MEM_WRITE_ONLY);
    launch("minus_one", COUNT, integers, NULL);
    launch("root", COUNT, ramp(first), y);
    launch("copy", COUNT, y, z);
    print(z, 1);
    MUST(clReleaseMemObject(integers));
}

static void
healthy(void)
{
    chain(1);
    char given[1024] = "";
    cl_command_queue_properties flags = 1;
    MUST(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    MUST(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, sizeof given, given, 0));
    printf("%d %s\n", (int)flags, given);
}

static void
faulty(void)
{
    chain(-3);
}

static void
given(void)
{
    cl_mem x = blank(0);
    MUST(clEnqueueFillBuffer(queue, x, &(float){1}, sizeof(float), 0, BYTES, 0, NULL, NULL));
    MUST(clEnqueueWriteBuffer(queue, x, CL_TRUE, 8, sizeof(float), &(float){NAN}, 0, NULL, NULL));
    launch("copy", COUNT, x, blank(0));
}

static void
junk(void)
{
    cl_mem y = dirty(), z = dirty();
    launch("root", COUNT / 2, ramp(1), y);
    launch("copy", COUNT / 2, y, z);
    launch("root", COUNT, ramp(1), ramp(NAN));
    print(z, COUNT - 1);
    launch("root", COUNT, dirty(), blank(0));
}

static void
fault_in_junk(void)
{
    launch("root", COUNT / 2, ramp(-3), dirty());
}

/* As a pool does, with buffers that are larger than asked for. */
static void
reuse(float first)
{
    cl_mem x = blank(0), y = blank(0);
    launch("minus_one", COUNT, x, NULL);
    launch("minus_one", COUNT, y, NULL);
    MUST(clEnqueueFillBuffer(queue, x, &(float){1}, sizeof(float), 0, BYTES / 2, 0, NULL, NULL));
    MUST(clEnqueueWriteBuffer(queue, x, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL));
    launch("root", COUNT / 2, x, y);
}

static void
pooled(void)
{
    reuse(1);
    cl_mem y = dirty(), z = ramp(0);
    launch("root", COUNT / 2, ramp(1), y);
    MUST(clEnqueueCopyBuffer(queue, y, z, 0, 0, BYTES, 0, NULL, NULL));
    launch("root", COUNT / 2, z, blank(0));
}

static void
pooled_faults(void)
{
    reuse(NAN);
    reuse(-3);
}

/* The copies of these are large enough to be used again. */
static void
large(void)
{
    const size_t count = 1 << 19;
    for (size_t round = 0; round < 4; round++) {
        size_t bytes = (count + round / 2) * sizeof(float);
        cl_mem x = clCreateBuffer(context, 0, bytes, NULL, NULL);
        float value = round % 2 == 0 ? -1 : 1;
        MUST(clEnqueueFillBuffer(queue, x, &value, sizeof value, 0, bytes, 0, NULL, NULL));
        launch("root", count - round, x, x);
    }
}

static void
over_nan(void)
{
    cl_kernel kernel = kernel_of("scale_into", ramp(1), ramp(NAN));
    MUST(clSetKernelArg(kernel, 2, sizeof(float), &(float){0}));
    start(queue, kernel, COUNT, NULL);
}

static cl_mem
part_of(cl_mem whole, size_t offset, size_t size)
{
    return clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                             &(cl_buffer_region){offset, size}, NULL);
}

static void
parts(void)
{
    cl_mem whole = clCreateBuffer(context, CL_MEM_HOST_NO_ACCESS, 8192, NULL, NULL);
    cl_mem part = part_of(whole, 4096, BYTES);
    MUST(clReleaseMemObject(whole));
    launch("root", COUNT, ramp(-3), part);
    launch("copy", COUNT, part, part);
    MUST(clReleaseMemObject(part));
}

/* A pool within one buffer. The last launch alone is at fault. */
static void
arena(void)
{
    cl_mem whole = clCreateBuffer(context, 0, 8192, NULL, NULL);
    launch("minus_one", 2048, whole, NULL);
    launch("root", COUNT / 2, ramp(1), part_of(whole, 4096, BYTES));
    launch("root", COUNT / 2, ramp(1), part_of(whole, 0, BYTES));
    launch("root", COUNT / 2, ramp(-3), part_of(whole, 4096 + 1024, BYTES));
}

static void
host_room(void)
{
    static _Alignas(4096) char room[BYTES];
    memset(room, 0xff, BYTES);
    launch("root", COUNT / 2, ramp(1),
           clCreateBuffer(context, CL_MEM_WRITE_ONLY | CL_MEM_USE_HOST_PTR, BYTES, room, NULL));
}

static void
half_written(void)
{
    launch("root", COUNT / 2, ramp(1), ramp(NAN));
}

static void
read_only(void)
{
    cl_mem x = blank(CL_MEM_READ_ONLY);
    MUST(clEnqueueFillBuffer(queue, x, &(float){1}, sizeof(float), 0, BYTES, 0, NULL, NULL));
    launch("copy", COUNT, x, blank(0));
    launch("root", COUNT, ramp(-3), x);
}

static void
linked(void)
{
    const char *source = "kernel void inverse(global float *x) { x[0] = 1 / x[0]; }";
    cl_program part = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    MUST(clCompileProgram(part, 1, &device, NULL, 0, NULL, NULL, NULL, NULL));
    program = clLinkProgram(context, 1, &device, NULL, 1, &part, NULL, NULL, NULL);
    launch("inverse", 1, ramp(0), NULL);
}

static void
untyped(void)
{
    launch("as_bytes", COUNT, blank(0), NULL);
    launch("in_struct", COUNT / 2, ramp(0), NULL);
}

static void
mixed(void)
{
    struct {
        float scale;
        int count;
    } own = {3, 1};
    cl_mem y = ramp(0);
    cl_kernel kernel = kernel_of("mixed", ramp(2), NULL);
    MUST(clSetKernelArg(kernel, 1, sizeof own, &own));
    MUST(clSetKernelArg(kernel, 2, sizeof(cl_float4), &(cl_float4){{0, 0, 0, 13}}));
    MUST(clSetKernelArg(kernel, 3, 32, NULL));
    MUST(clSetKernelArg(kernel, 4, sizeof(cl_mem), NULL));
    MUST(clSetKernelArg(kernel, 5, sizeof y, &y));
    MUST(clEnqueueNDRangeKernel(queue, kernel, 1, &(size_t){8}, &(size_t){16}, &(size_t){8}, 0, 0,
                                0));
    print(y, 11);
}

static void
from_binary(void)
{
    size_t size = 0;
    MUST(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    g_autofree unsigned char *binary = g_malloc(size);
    MUST(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    program = clCreateProgramWithBinary(context, 1, &device, &size, (const unsigned char **)&binary,
                                        0, 0);
    MUST(clBuildProgram(program, 1, &device, "", NULL, NULL));
    faulty();
}

/* The kernel's result is overwritten from another queue as soon as its event allows. */
static void
gated(void)
{
    cl_command_queue first =
        new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    cl_event gate = clCreateUserEvent(context, NULL), wiped = NULL;
    cl_mem y = blank(0), other = blank(0);
    cl_event done = start(first, kernel_of("root", ramp(-3), y), COUNT, gate);
    MUST(clEnqueueFillBuffer(new_queue(0), y, &(float){7}, sizeof(float), 0, BYTES, 1, &done,
                             &wiped));
    launch("copy", COUNT, ramp(5), other);
    print(other, 0);
    MUST(clSetUserEventStatus(gate, CL_COMPLETE));
    MUST(clWaitForEvents(1, &wiped));
    print(y, 0);
    cl_command_type type = 0;
    MUST(clGetEventInfo(done, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    g_assert_cmpint(type, ==, CL_COMMAND_NDRANGE_KERNEL);
    MUST(clReleaseEvent(done));
}

static void
never(void)
{
    launch("copy", COUNT, ramp(5), blank(0));
    start(queue, kernel_of("root", ramp(1), blank(0)), COUNT, clCreateUserEvent(context, NULL));
}

static void CL_CALLBACK
go_on(G_GNUC_UNUSED cl_event event, G_GNUC_UNUSED cl_int status, void *results)
{
    g_async_queue_push(results, start(queue, kernel_of("root", ramp(-3), blank(0)), COUNT, NULL));
}

static void
called_back(void)
{
    g_autoptr(GAsyncQueue) results = g_async_queue_new();
    cl_event gate = clCreateUserEvent(context, NULL);
    cl_event first = start(queue, kernel_of("root", ramp(1), blank(0)), COUNT, gate);
    MUST(clSetEventCallback(first, CL_COMPLETE, go_on, results));
    MUST(clSetUserEventStatus(gate, CL_COMPLETE));
    MUST(clFlush(queue));
    cl_event second = g_async_queue_pop(results);
    MUST(clWaitForEvents(1, &second));
}

static void *
work(void *number)
{
    cl_command_queue own = GPOINTER_TO_INT(number) % 2 == 0 ? new_queue(0) : queue;
    for (int round = 0; round < ROUNDS; round++) {
        cl_mem x = ramp(number == NULL && round == ROUNDS - 1 ? -3 : 1), y = blank(0);
        cl_event gate = round % 5 == 0 ? clCreateUserEvent(context, NULL) : NULL;
        cl_event done = start(own, kernel_of("root", x, y), COUNT, gate);
        MUST(gate != NULL ? clSetUserEventStatus(gate, CL_COMPLETE) : 0);
        MUST(clWaitForEvents(1, &done) ?: clReleaseEvent(done));
        MUST(clReleaseMemObject(x) ?: clReleaseMemObject(y));
    }
    return NULL;
}

static void
threads(void)
{
    GThread *all[THREADS];
    for (int i = 0; i < THREADS; i++)
        all[i] = g_thread_new(NULL, work, GINT_TO_POINTER(i));
    for (int i = 0; i < THREADS; i++)
        g_thread_join(all[i]);
}

static void
foreign(void)
{
    cl_image_desc layout = {CL_MEM_OBJECT_IMAGE2D, COUNT, 1};
    cl_mem image = clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_FLOAT}, &layout, 0, 0);
    float pixel[4] = {0}, *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    launch("paint", COUNT, image, NULL);
    MUST(clEnqueueReadImage(queue, image, CL_TRUE, (size_t[3]){0}, (size_t[]){1, 1, 1}, 0, 0, pixel,
                            0, NULL, NULL));
    cl_kernel kernel = kernel_of("copy", ramp(4), NULL);
    MUST(clSetKernelArgSVMPointer(kernel, 1, shared));
    start(queue, kernel, COUNT, NULL);
    MUST(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, shared, BYTES, 0, NULL, NULL));
    printf("%g %g\n", pixel[0], shared[0]);
    clSVMFree(context, shared);
}

static void
refused(void)
{
    cl_kernel kernel = kernel_of("copy", ramp(1), blank(0));
    printf("%d\n",
           clEnqueueNDRangeKernel(queue, kernel, 1, 0, &(size_t){COUNT}, &(size_t){7}, 0, 0, 0));
}

static void
crash(void)
{
    cl_kernel kernel = kernel_of("stray", ramp(1), NULL);
    MUST(clSetKernelArg(kernel, 1, sizeof(cl_ulong), &(cl_ulong){1ull << 50}));
    start(queue, kernel, COUNT, NULL);
}

int
main(int argc, char **argv)
{
#define SCENE(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {SCENE(healthy),       SCENE(faulty),    SCENE(given),        SCENE(junk),
                  SCENE(fault_in_junk), SCENE(parts),     SCENE(untyped),      SCENE(mixed),
                  SCENE(from_binary),   SCENE(gated),     SCENE(never),        SCENE(called_back),
                  SCENE(threads),       SCENE(foreign),   SCENE(refused),      SCENE(crash),
                  SCENE(over_nan),      SCENE(large),     SCENE(pooled),       SCENE(pooled_faults),
                  SCENE(arena),         SCENE(host_room), SCENE(half_written), SCENE(read_only),
                  SCENE(linked)};
    g_autofree char *source = NULL;
    if (argc != 3 || chdir(argv[1]) != 0 || !g_file_get_contents("kernels.cl", &source, NULL, NULL))
        return 2;
    cl_platform_id platform = NULL;
    MUST(clGetPlatformIDs(1, &platform, NULL));
    MUST(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = new_queue(0);
    program = clCreateProgramWithSource(context, 1, (const char **)&source, NULL, NULL);
    MUST(clBuildProgram(program, 1, &device, "-I. -DREAL=float", NULL, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(scenes); i++) {
        if (g_str_equal(argv[2], scenes[i].name)) {
            scenes[i].play();
            return scenes[i].play != never && clFinish(queue) != CL_SUCCESS;
        }
    }
    return 2;
}
