/* `tenspect runs` and `tenspect prune` */
#pragma once

#include "cli/commands.h"

gboolean runs_list(const Invocation *invocation, GError **error);
gboolean runs_prune(const Invocation *invocation, GError **error);
