/* `tenspect record` */
#pragma once

#include "cli/commands.h"

/* Returns the exit status. */
int record_command(const Invocation *invocation);
