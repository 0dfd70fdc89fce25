/* The functions that plugins call. A stage's host is a copy of this table. */
#pragma once

#include <tenspect/host.h>

extern const TspHost host_functions;
