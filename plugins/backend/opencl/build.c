#include "plugins/backend/opencl/build.h"

#include "lib/base/text.h"
#include "lib/kernels/artifact.h"
#include "lib/kernels/includes.h"
#include "lib/opencl/types.h"

#include <fcntl.h>
#include <unistd.h>

/* With a #line, so that the compiler's log names the user's file and not a temporary one. */
static char *
read_source(const TspHost *host, const char *file)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *contents = text_read_file(file, NULL, &error);
    if (contents == NULL) {
        host->fail(host, "%s", error->message);
        return NULL;
    }
    g_autofree char *escaped = g_strescape(file, NULL);
    return g_strdup_printf("#line 1 \"%s\"\n%s", escaped, contents);
}

static void
fail_with_log(const TspHost *host, cl_program program, cl_device_id device, const TspLaunch *launch,
              cl_int code)
{
    size_t size = 0;
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    g_autofree char *log = g_malloc0(size + 1);
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    if (code == CL_INVALID_BUILD_OPTIONS)
        host->fail(host, "the compiler refuses the options '%s':\n%s", launch->options,
                   g_strchomp(log));
    else if (code == CL_BUILD_PROGRAM_FAILURE)
        host->fail(host, "%s does not compile:\n%s", launch->file, g_strchomp(log));
    else
        api_check(host, code, "clBuildProgram");
}

static int
emit_artifacts(const TspHost *host, cl_program program, const char *file)
{
    /* Asking for the binary makes some drivers compile again. */
    if (!(host->wanted(host) & TSP_WANT_ARTIFACTS))
        return 0;
    size_t size = 0;
    cl_int code = clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    g_autofree unsigned char *binary = g_malloc(size + 1);
    if (code == CL_SUCCESS)
        code = clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL);
    if (api_check(host, code, "fetching the program's binary") < 0 ||
        artifact_emit_file(host, file, "", "source", file) < 0)
        return -1;
    return artifact_emit(host, file, ".bin", "binary", binary, size);
}

/*
 * The kernel's folder, for #include. Drivers disagree on quoting, so a path with special characters
 * goes by way of a descriptor, which the caller closes.
 */
static char *
include_folder(const char *file, int *descriptor)
{
    g_autofree char *folder = g_path_get_dirname(file);
    if (strpbrk(folder, " \t\n\"'\\") == NULL)
        return g_steal_pointer(&folder);
    *descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return g_strdup_printf("/proc/%d/fd/%d", getpid(), *descriptor);
}

/*
 * A driver's cache may go by the source and the options alone, and so miss a changed header. This
 * comment changes with the headers, or every time where they cannot be known.
 */
static char *
stamp_source(const TspLaunch *launch, const char *source)
{
    g_auto(GStrv) words = NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) options = g_ptr_array_new();
    gboolean is_split = g_shell_parse_argv(launch->options, NULL, &words, &error) ||
                        error->code == G_SHELL_ERROR_EMPTY_STRING;
    for (char **word = words; word != NULL && *word != NULL; word++)
        g_ptr_array_add(options, *word);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autofree char *stamp =
        is_split && includes_digest(launch->file, &(IncludeSearch){options}, checksum)
            ? g_strdup(g_checksum_get_string(checksum))
            : g_uuid_string_random();
    return g_strdup_printf("%s\n\n// %s\n", source, stamp);
}

/* Returns the program, built or not, and how that went in `code`. */
static cl_program
build_text(cl_context context, cl_device_id device, const TspLaunch *launch, const char *source,
           cl_int *code)
{
    g_autofree char *stamped = stamp_source(launch, source);
    cl_program program = clCreateProgramWithSource(context, 1, (const char **)&stamped, NULL, code);
    if (*code != CL_SUCCESS)
        return NULL;
    int descriptor = -1;
    /* A folder among the options would keep generated source out of the driver's cache. */
    gboolean includes = strstr(source, "include") || strstr(launch->options, "include");
    g_autofree char *folder = includes ? include_folder(launch->file, &descriptor) : NULL;
    g_autofree char *options = g_strdup_printf("-cl-kernel-arg-info %s%s %s", includes ? "-I " : "",
                                               includes ? folder : "", launch->options);
    *code = clBuildProgram(program, 1, &device, g_strchomp(options), NULL, NULL);
    if (descriptor >= 0)
        close(descriptor);
    return program;
}

cl_program
build_program(const TspHost *host, cl_context context, cl_device_id device, const TspLaunch *launch)
{
    g_autofree char *source = read_source(host, launch->file);
    if (source == NULL)
        return NULL;
    cl_int code = CL_SUCCESS;
    cl_program program = build_text(context, device, launch, source, &code);
    if (code != CL_SUCCESS)
        fail_with_log(host, program, device, launch, code);
    else if (emit_artifacts(host, program, launch->file) == 0)
        return program;
    g_clear_pointer(&program, clReleaseProgram);
    return NULL;
}

size_t
build_resolve_type(const TspHost *host, cl_context context, cl_device_id device,
                   const TspLaunch *launch, const char *name)
{
    g_autofree char *source = read_source(host, launch->file);
    if (source == NULL)
        return 0;
    g_autoptr(GString) text = g_string_new(source);
    types_append_probe(text, "tenspect_probe", name);
    cl_int code = CL_SUCCESS;
    cl_program program = build_text(context, device, launch, text->str, &code);
    cl_kernel kernel = code == CL_SUCCESS ? clCreateKernel(program, "tenspect_probe", &code) : NULL;
    size_t sizes[3] = {0};
    if (code == CL_SUCCESS)
        clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof sizes,
                                 sizes, NULL);
    g_clear_pointer(&kernel, clReleaseKernel);
    g_clear_pointer(&program, clReleaseProgram);
    return MAX(sizes[0], 1) - 1;
}
