/* Lists and chooses devices. */
#pragma once

#include "lib/gpu/runtime.h"

int devices_emit_all(const TspHost *host);
/* Starts the runtime, and activates and emits the device that the options name. Returns 0 or -1. */
int devices_choose(const TspHost *host, Runtime *runtime, int *device);
