/* Memory for copies of buffers. Fresh pages cost far more than the copy, so large blocks are
 * reused. */
#pragma once

#include <stddef.h>

/* NULL where there is no room. */
void *copy_allocate(size_t size);
/* Takes NULL too, and any block of that size from g_malloc(). */
void copy_free(void *data, size_t size);
