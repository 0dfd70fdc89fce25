/* For backends: sends a file down the pipeline. */
#pragma once

#include <tenspect/host.h>

/*
 * Does nothing unless a stage wants artifacts. The artifact is named after the kernel's source
 * file, with `suffix` added. Returns 0 or -1.
 */
int artifact_emit(const TspHost *host, const char *source, const char *suffix, const char *kind,
                  const void *data, size_t size);
int artifact_emit_file(const TspHost *host, const char *source, const char *suffix,
                       const char *kind, const char *path);
