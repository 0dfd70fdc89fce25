/* Watches a kernel as it runs, and turns its faults into findings with a source line. */
#pragma once

#include "plugins/backend/cpu/device/module.h"

#include <glib.h>
#include <tenspect/host.h>

typedef struct {
    const char *kind;
    const char *file; /* With `line`; optional. */
    int line;
    const char *tensor;
    gboolean has_block, has_thread; /* Whether the current ones are to blame. */
    const char *more;               /* Further lines. */
    const TspValue *details;
    size_t detail_count;
} Mishap;

/* `module` is NULL for a C function. Accesses are checked if `library` was built for that. */
void watch_begin(const TspHost *host, const TspLaunch *launch, void *library,
                 const SimtModule *module);
void watch_end(void);

/* Reports the finding and ends the process, which may be anywhere within the kernel. */
G_NORETURN void watch_fail(Mishap mishap, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* "k.hip:12" */
char *watch_name_place(const char *file, int line);
/* "__shared__ tile", or "the dynamic shared memory" */
char *watch_name_array(const SimtArray *array);
