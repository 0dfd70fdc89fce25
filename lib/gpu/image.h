/* A code object or a cubin, and what it says of one kernel. */
#pragma once

#include "lib/gpu/metadata.h"

typedef struct {
    GBytes *code; /* For the runtime to load. */
    char *symbol;
    Signature *signature;
    KernelMetadata metadata; /* Only AMD's code objects have it. */
} Image;

void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

/* Takes over `code` and `symbol`. */
Image *image_from_compiler(GBytes *code, char *symbol);
/* A precompiled file. NULL after fail(). */
Image *image_from_file(const TspHost *host, const TspLaunch *launch, const char *architecture);
