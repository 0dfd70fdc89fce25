/* Holds a launch's arguments against the parameters that its kernel declares. */
#pragma once

#include "core/program/program.h"

/* `kernel` is the worker's answer to a compile request. Also notes the parameters' names. */
gboolean signature_check(ProgramLaunch *launch, BackendRole side, const TspValue *kernel,
                         gboolean check_types, GError **error);
