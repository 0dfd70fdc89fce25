/* `tenspect record` */
#pragma once

#include "cli/commands.h"

/* Returns the exit status. */
int record_command(const Invocation *invocation);
/* The recording of `tenspect verify`. It says why, if it leaves no run to check. */
gboolean record_verified(const Invocation *invocation, const char *run);
