/* A few lines of bars that show how a tensor's finite values are spread. */
#pragma once

#include <tenspect/host.h>

/* Also fills the JSON result's `histogram`. Does nothing where all the values are equal. */
void histogram_print(const TspHost *host, const TspTensor *tensor, const TspSummary *summary);
