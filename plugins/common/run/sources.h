/* A kernel's source and the user's files that it includes, as a run keeps them for a replay. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

/* The kinds of artifact. The first is named as TspLaunch.file, and the second FILE/HEADER. */
#define ARTIFACT_KERNEL "kernel"
#define ARTIFACT_HEADER "header"

typedef struct Sources Sources;

/*
 * Looks beside `path`, or with NULL in the current folder, and in the -I folders of `options`.
 * Each #include that is found is rewritten to a plain name, so that one folder can hold them all.
 */
Sources *sources_collect(const char *text, size_t size, const char *path, const char *options);
char *sources_digest(const Sources *sources);
/* Stops at a result other than 0, and returns that. */
int sources_emit(const Sources *sources, const char *file,
                 int (*emit)(void *context, const TspArtifact *artifact), void *context);
void sources_free(Sources *sources);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sources, sources_free)
