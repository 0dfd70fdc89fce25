/* Watches a kernel as it runs, for bad accesses and for signals. */
#pragma once

#include "plugins/backend/cpu/device/module.h"

#include <tenspect/host.h>

/* `module` is NULL for a C function. Accesses are checked if `library` was built for that. */
void watch_begin(const TspHost *host, const TspLaunch *launch, void *library,
                 const SimtModule *module);
void watch_end(void);
