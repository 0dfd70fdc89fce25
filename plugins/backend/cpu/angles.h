/* A second build of a kernel, in which the angles of sines and cosines can be nudged. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

/* Whether the library at this path may call one. */
gboolean angles_are_used(const char *library);
/* The second build's path, or NULL after fail(). */
char *angles_build(const TspHost *host, const TspLaunch *launch);
/* For a second build that is loaded. */
void angles_set_factor(const char *library, double factor);
