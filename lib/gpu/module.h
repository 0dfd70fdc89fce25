/* One kernel: compiled or read from its file, and loaded on the device if there is one. */
#pragma once

#include "lib/gpu/gpu.h"
#include "lib/gpu/image.h"
#include "lib/kernels/geometry.h"

typedef struct {
    const Runtime *runtime;
    Image *image;
    void *handle, *function;
    uint64_t allowed_shared; /* Dynamic bytes that the runtime has been told of. */
} Module;

/* NULL after fail(). */
Module *module_new(const TspHost *host, const Gpu *gpu, const TspLaunch *launch);
void module_free(Module *module);

/* Refuses what the kernel or the device cannot take. Returns 0 or -1. */
int module_admit(const TspHost *host, const Gpu *gpu, Module *module, const Geometry *geometry);
