/* Joins the files of page/ and a run's data into one HTML file. */
#pragma once

#include "lib/analysis/output.h"

/* Returns 0, or -1 after fail(). */
int page_write(const TspHost *host, Output *output, const GByteArray *payload);
