/* One tensor, for people and for the JSON result. */
#pragma once

#include <tenspect/host.h>

void print_tensor(const TspHost *host, const TspTensor *tensor);
