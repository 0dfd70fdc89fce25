/* Prints the seconds that one tiny OpenCL launch takes: `launches COUNT BATCH` waits after each
 * batch. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <glib.h>
#include <stdio.h>

#define MUST(call) g_assert_cmpint(call, ==, CL_SUCCESS)

enum {
    ITEMS = 64
};

static const char *source =
    "__kernel void scale(__global const float *x, __global float *y, float factor)\n"
    "{ y[get_global_id(0)] = x[get_global_id(0)] * factor; }\n";

static void
launch(cl_command_queue queue, cl_kernel kernel, const cl_mem *buffers, gint64 count, gint64 batch)
{
    for (gint64 i = 1; i <= count; i++) {
        MUST(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[0]));
        MUST(clSetKernelArg(kernel, 1, sizeof(cl_mem), &buffers[1]));
        MUST(clSetKernelArg(kernel, 2, sizeof(float), &(float){2}));
        MUST(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){ITEMS}, NULL, 0, NULL, NULL));
        if (i % batch == 0 || i == count)
            MUST(clFinish(queue));
    }
}

int
main(int argc, char **argv)
{
    gint64 count = 0, batch = 0;
    if (argc != 3 || !g_ascii_string_to_signed(argv[1], 10, 1, G_MAXINT, &count, NULL) ||
        !g_ascii_string_to_signed(argv[2], 10, 1, G_MAXINT, &batch, NULL))
        return 2;
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    MUST(clGetPlatformIDs(1, &platform, NULL));
    MUST(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    MUST(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "scale", NULL);
    float zeros[ITEMS] = {0};
    cl_mem buffers[2];
    for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++)
        buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL);

    launch(queue, kernel, buffers, batch, batch);
    gint64 start = g_get_monotonic_time();
    launch(queue, kernel, buffers, count, batch);
    printf("%g\n", (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC / (double)count);
    return 0;
}
