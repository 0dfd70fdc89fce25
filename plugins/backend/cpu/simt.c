#include "plugins/backend/cpu/simt.h"

#include "lib/kernels/signature.h"
#include "plugins/backend/cpu/buffer.h"
#include "plugins/backend/cpu/build.h"
#include "plugins/backend/cpu/headers.h"
#include "plugins/backend/cpu/rewrite.h"
#include "plugins/backend/cpu/scheduler.h"
#include "plugins/backend/cpu/watch.h"

#include <dlfcn.h>
#include <inttypes.h>

struct Simt {
    void *library;
    SimtModule *module;
    Signature *signature;
    Geometry geometry;
};

/* Device code puns types freely, and integers wrap there. */
#define FLAGS                                                                                      \
    "-std=gnu++17 -g1 -fvisibility=hidden -fno-strict-aliasing -fwrapv -fno-math-errno "           \
    "-fno-exceptions -fno-threadsafe-statics -fstack-clash-protection -w"

/* Source takes its device's branches. As flags, these give way to a launch's -D and -U. */
#define HIP_FLAGS "-D__HIP_DEVICE_COMPILE__=1"
#define CUDA_FLAGS "-DTENSPECT_CUDA -D__CUDA_ARCH__=800"

/* Options that only a GPU's compiler knows, or that would undo what the headers need. */
static const char *const gpu_options[] = {"--offload-arch",
                                          "--gpu-architecture",
                                          "-arch=",
                                          "--use_fast_math",
                                          "-use_fast_math",
                                          "-ffast-math",
                                          "-munsafe-fp-atomics",
                                          "-fgpu-",
                                          "-mwavefrontsize",
                                          "-mno-wavefrontsize",
                                          "-mcumode",
                                          "--fmad",
                                          "--ftz",
                                          "--prec-",
                                          "--maxrregcount",
                                          "-lineinfo",
                                          "-std=c++1",
                                          "--std=c++1",
                                          "--extra-device",
                                          "--expt-",
                                          "--generate-line-info",
                                          "-default-device",
                                          "--device-as-default",
                                          NULL};

static gboolean
is_cuda(const char *file)
{
    return g_str_has_suffix(file, ".cu") || g_str_has_suffix(file, ".cuh");
}

unsigned
simt_warp_size(const TspHost *host, const char *file)
{
    const char *chosen = host->option(host, "warp_size")->text;
    return (chosen != NULL ? g_str_equal(chosen, "32") : is_cuda(file)) ? 32 : 64;
}

/* Compilers say it in several ways, and none says why a well-known function is unknown. */
static char *
explain_log(const char *log)
{
    g_autoptr(GRegex) pattern = g_regex_new(
        "error: (?|.{1,3}(__[a-z0-9_]+).{1,3} was not declared|(?:use of undeclared identifier|"
        "there are no arguments to) .{1,3}(__[a-z0-9_]+))",
        G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *name =
        g_regex_match(pattern, log, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
    if (name != NULL)
        return g_strdup_printf(", because the cpu backend does not support %s", name);
    if (strstr(log, "poisoned") != NULL)
        return g_strdup(
            ", because only Clang has ext_vector_type; set 'cxx: clang++' on the backend");
    if (strstr(log, "\nentry:1:") != NULL || g_str_has_prefix(log, "entry:1:"))
        return g_strdup(", or it has no __global__ function by the launch's 'entry'");
    gboolean has_assembly = strstr(log, "Assembler messages") != NULL || strstr(log, "asm") != NULL;
    return g_strdup(has_assembly ? "; the cpu backend cannot run a GPU's inline assembly" : "");
}

char *
simt_build(const TspHost *host, const TspLaunch *launch, unsigned warp_size)
{
    g_autofree char *flags = g_strdup_printf(FLAGS " -DTENSPECT_WARP_SIZE=%u %s", warp_size,
                                             is_cuda(launch->file) ? CUDA_FLAGS : HIP_FLAGS);
    g_autofree char *probe =
        signature_probe(embedded_text(cpu_headers, "signature.hpp"), launch->entry,
                        "__attribute__((visibility(\"default\")))");
    g_autofree char *ending = g_strdup_printf(
        "%sstatic bool tenspect_published = tenspect::publish<&%s>(decltype(&%s)());\n", probe,
        launch->entry, launch->entry);
    Recipe recipe = {.file = launch->file,
                     .options = launch->options,
                     .is_cxx = TRUE,
                     .flags = flags,
                     .needs_alignment = is_cuda(launch->file),
                     .ignored_options = gpu_options,
                     .prelude = "device.hpp",
                     .rewrite = rewrite_source,
                     .ending = ending,
                     .explain = explain_log};
    return build_library(host, &recipe);
}

void
simt_mention_lockstep(const TspHost *host, const char *file)
{
    g_autofree char *text = NULL;
    if (g_file_get_contents(file, &text, NULL, NULL) && strstr(text, "__shared__") != NULL &&
        strstr(text, "__syncwarp") == NULL &&
        g_regex_match_simple("\\bvolatile\\s+[\\w:*]", text, G_REGEX_RAW, 0))
        host->notice(host,
                     "%s has volatile and __shared__ but no __syncwarp(); if it counts on a warp's "
                     "lanes running in lockstep, its results on the cpu backend are not a GPU's",
                     file);
}

Simt *
simt_load(const TspHost *host, const char *library, const TspLaunch *launch, TspKernel *kernel)
{
    Simt *simt = g_new0(Simt, 1);
    simt->signature = signature_new();
    simt->library = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (simt->library == NULL) {
        host->fail(host, "%s", dlerror());
    } else if (geometry_choose(host, launch, &simt->geometry)) {
        simt->module = dlsym(simt->library, "tenspect_module");
        signature_read_probe(simt->signature, dlsym(simt->library, SIGNATURE_SYMBOL), G_MAXSIZE);
        if (simt->geometry.shared_bytes > SIMT_MOST_DYNAMIC_BYTES)
            host->fail(host, "%" PRIu64 " bytes of shared memory are more than the limit of %d",
                       simt->geometry.shared_bytes, SIMT_MOST_DYNAMIC_BYTES);
        else if (signature_publish(host, simt->signature, launch, kernel) == 0)
            return simt;
    }
    simt_free(simt);
    return NULL;
}

void
simt_free(Simt *simt)
{
    signature_free(simt->signature);
    g_free(simt);
}

void
simt_run(const TspHost *host, Simt *simt, const TspLaunch *launch)
{
    g_autofree void **values = buffer_list_arguments(launch->args, launch->arg_count);
    watch_begin(host, launch, simt->library, simt->module);
    scheduler_run(host, simt->module, &simt->geometry, simt_warp_size(host, launch->file), values);
    watch_end();
}
