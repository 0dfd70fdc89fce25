/* What backends that run a compiler have in common. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

/* This user's cache for one backend's compiled kernels, or NULL where there can be none. */
char *toolchain_cache_folder(const char *backend);

/*
 * Splits as a shell would, and adds copies to `words`. OpenCL's own flags are dropped, so that one
 * `options` can serve every backend. FALSE after fail().
 */
gboolean toolchain_add_words(const TspHost *host, GPtrArray *words, const char *text);

/* Whether a compiler's option is known to read no file. With any other, nothing is cached. */
gboolean toolchain_is_plain_option(const char *word);
/* Adds what changes when that file is replaced, without reading it. */
void toolchain_digest_identity(GChecksum *checksum, const char *path);

/* Whether the file's name says that it is HIP or CUDA source. */
gboolean toolchain_is_gpu_source(const char *file);
