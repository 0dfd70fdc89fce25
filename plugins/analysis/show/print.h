/* One tensor, for people and for the JSON result. */
#pragma once

#include <tenspect/host.h>

/* `slice` is written after its name. */
void print_tensor(const TspHost *host, const TspTensor *tensor, const char *slice);
