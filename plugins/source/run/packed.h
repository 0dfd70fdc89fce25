/* A run in a .tar, .tar.gz or .zip. */
#pragma once

#include "plugins/source/run/files.h"

#include <tenspect/plugin.h>

gboolean packed_holds_run(const TspRequest *request);
/* What is whole in a damaged archive is kept, with the reason in `damage`. */
Files *packed_open(const TspRequest *request, char **damage, GError **error);
