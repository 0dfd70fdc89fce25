#include "plugins/backend/cpu/headers.h"

#include <glib.h>

#define PROVIDED "/* device.hpp has what this would. */\n"
#define UNSUPPORTED "#error \"the cpu backend does not support this header\"\n"

/* Without these, the real ones would be found where a toolkit is installed. */
static const Embedded vendor_headers[] = {
    {"cuda.h", PROVIDED},
    {"cuda_bf16.h", PROVIDED},
    {"cuda_fp16.h", PROVIDED},
    {"cuda_runtime.h", PROVIDED},
    {"cuda_runtime_api.h", PROVIDED},
    {"device_launch_parameters.h", PROVIDED},
    {"math_constants.h", PROVIDED},
    {"vector_types.h", PROVIDED},
    {"hip/device_functions.h", PROVIDED},
    {"hip/hip_bf16.h", PROVIDED},
    {"hip/hip_bfloat16.h", PROVIDED},
    {"hip/hip_fp16.h", PROVIDED},
    {"hip/hip_math_constants.h", PROVIDED},
    {"hip/hip_runtime.h", PROVIDED},
    {"hip/hip_runtime_api.h", PROVIDED},
    {"hip/hip_vector_types.h", PROVIDED},
    {"hip/math_functions.h", PROVIDED},
    {"cooperative_groups.h", UNSUPPORTED},
    {"cub/cub.cuh", UNSUPPORTED},
    {"cuda_fp8.h", UNSUPPORTED},
    {"mma.h", UNSUPPORTED},
    {"hip/hip_complex.h", UNSUPPORTED},
    {"hip/hip_cooperative_groups.h", UNSUPPORTED},
    {"hip/hip_fp8.h", UNSUPPORTED},
    {"hipcub/hipcub.hpp", UNSUPPORTED},
    {"rocwmma/rocwmma.hpp", UNSUPPORTED},
    {0},
};

static gboolean
write_missing(const TspHost *host, const char *folder, const Embedded *files)
{
    for (const Embedded *file = files; file->name != NULL; file++) {
        g_autofree char *path = g_build_filename(folder, file->name, NULL);
        g_autofree char *parent = g_path_get_dirname(path);
        g_autoptr(GError) error = NULL;
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            continue;
        g_mkdir_with_parents(parent, 0700);
        if (!g_file_set_contents(path, file->text, -1, &error))
            return host->fail(host, "%s", error->message) == 0;
    }
    return TRUE;
}

char *
headers_write(const TspHost *host, const char *cache)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    for (const Embedded *file = cpu_headers; file->name != NULL; file++)
        g_checksum_update(checksum, (const guchar *)file->text, -1);
    g_autofree char *folder = g_strdup_printf("%s/" HEADERS_FOLDER_PREFIX "%.16s", cache,
                                              g_checksum_get_string(checksum));
    g_autofree char *own = g_build_filename(folder, "tenspect", NULL);
    return write_missing(host, own, cpu_headers) && write_missing(host, folder, vendor_headers)
               ? g_steal_pointer(&folder)
               : NULL;
}
