/* Finds and opens the vendor's libraries. */
#pragma once

#include "lib/gpu/vendor.h"

typedef gboolean (*LibrarySuits)(void *library, const void *need);

/*
 * The first library that suits, or else the first that loads. `chosen` and `suits` are optional.
 * NULL with why in `problem`.
 */
void *runtime_open_library(const char *chosen, const char *const *names, LibrarySuits suits,
                           const void *need, char **problem);
/* Fills a struct of `count` function pointers. Returns a name that is missing, or NULL. */
const char *runtime_bind(void *library, const char *const *names, size_t count, void *calls);
const char *runtime_library_path(void *library);

/* Returns the number of devices, or -1 after unavailable(). */
int runtime_start(const TspHost *host, Runtime *runtime);
/* Returns 0, or -1 after fail(). */
int runtime_check(const TspHost *host, const Runtime *runtime, int code, const char *doing);
/* 0 where it is unknown. */
int runtime_attribute(const Runtime *runtime, int device, GpuAttribute attribute, int dim);
