/* The result for people: the verdict, then each fault with what follows from it. */
#pragma once

#include <tenspect/tenspect.h>

void report_print(const TspResult *result);
