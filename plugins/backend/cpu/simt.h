/* A HIP or CUDA kernel, compiled for this processor. */
#pragma once

#include <tenspect/plugin.h>

typedef struct Simt Simt;

/* By the backend's option, or else that of the GPUs which the file's language is for. */
unsigned simt_warp_size(const TspHost *host, const char *file);
/* The path of a library for one entry, or NULL after fail(). */
char *simt_build(const TspHost *host, const TspLaunch *launch, unsigned warp_size);
/* Gives a notice for source that looks as if it counts on lanes running in lockstep. */
void simt_mention_lockstep(const TspHost *host, const char *file);

/* Describes it in `kernel`. NULL after fail(). */
Simt *simt_load(const TspHost *host, const char *library, const TspLaunch *launch,
                TspKernel *kernel);
void simt_free(Simt *simt);
void simt_run(const TspHost *host, Simt *simt, const TspLaunch *launch);
