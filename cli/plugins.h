/* `tenspect plugins` */
#pragma once

#include "cli/commands.h"

gboolean plugins_command(const Invocation *invocation, GError **error);
