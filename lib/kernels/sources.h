/* A kernel's source and the user's files that it includes, as a run keeps them for a replay. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

/* The kinds of artifact. A kernel is named by sources_name(), and its headers KERNEL/HEADER. */
#define ARTIFACT_KERNEL "kernel"
#define ARTIFACT_HEADER "header"
#define ARTIFACT_EXPECTED "expected" /* A .npy file, named as its tensor. */
/* With a program's op. Without one, TspLaunch.file names the kernel's artifact. */
#define MEASUREMENT_RECIPE "recipe"

typedef struct Sources Sources;

/*
 * Looks beside `path`, or with NULL in the current folder, and in the -I folders of `options`,
 * which may also start from `base`.
 * Each #include that is found is rewritten to a plain name, so that one folder can hold them all.
 */
Sources *sources_collect(const char *text, size_t size, const char *path, const char *options,
                         const char *base);
/* DIGEST/FILE */
char *sources_name(const Sources *sources);
/* With nothing that a shell, a compiler or a file system would take for more than a name. */
char *sources_plain_name(const char *name);
/* Stops at a result other than 0, and returns that. */
int sources_emit(const Sources *sources, const char *file,
                 int (*emit)(void *context, const TspArtifact *artifact), void *context);
void sources_free(Sources *sources);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sources, sources_free)
