/* The sources of a run's kernels, as they were when it ran. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

typedef struct Kernels Kernels;

Kernels *kernels_new(void);
void kernels_free(Kernels *kernels);
void kernels_add(Kernels *kernels, const TspArtifact *artifact);

/* The function that was launched, from the line `*first` on. NULL where it is not known. */
char *kernels_quote(const Kernels *kernels, const TspLaunch *launch, gboolean is_verbatim,
                    int64_t *first);
