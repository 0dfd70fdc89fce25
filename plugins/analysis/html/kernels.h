/* The sources of a run's kernels, as they were when it ran. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

typedef struct KernelSources KernelSources;

KernelSources *kernels_new(void);
void kernels_free(KernelSources *kernels);
void kernels_add(KernelSources *kernels, const TspArtifact *artifact);

/* The function that was launched, from the line `*first` on. NULL where it is not known. */
char *kernels_quote(const KernelSources *kernels, const TspLaunch *launch, gboolean is_verbatim,
                    int64_t *first);
