/* One kernel: compiled or read from its file, and loaded on the device if there is one. */
#pragma once

#include "lib/gpu/compiler.h"
#include "lib/gpu/image.h"
#include "lib/gpu/runtime.h"
#include "lib/kernels/geometry.h"

/* What modules are built for, and loaded on. */
typedef struct {
    Runtime runtime; /* Not started where the program is only compiled. */
    int device;
    char *architecture;
    Compiler *compiler;
} GpuTarget;

typedef struct {
    const Runtime *runtime;
    Image *image;
    void *handle, *function;
    uint64_t allowed_shared; /* Dynamic bytes that the runtime has been told of. */
} Module;

/* NULL after fail(). */
Module *module_new(const TspHost *host, const GpuTarget *gpu, const TspLaunch *launch);
void module_free(Module *module);

/* Refuses what the kernel or the device cannot take. Returns 0 or -1. */
int module_admit(const TspHost *host, const GpuTarget *gpu, Module *module,
                 const Geometry *geometry);
