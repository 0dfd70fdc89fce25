#include "plugins/backend/cpu/races.h"

#include "plugins/backend/cpu/fault.h"
#include "plugins/backend/cpu/source-line.h"

#include <sys/mman.h>

typedef struct {
    unsigned long long interval;
    const char *caller;
    unsigned thread;
} Access;

/* Readers from two warps are enough: any writer's warp differs from one of them. */
typedef struct {
    Access write, reads[2];
} AccessHistory;

/* One for each byte of an arena. Intervals never repeat, so all kernels can share it. */
static AccessHistory *
histories(void)
{
    static AccessHistory *all;
    if (all == NULL)
        all = mmap(NULL, SIMT_ARENA_BYTES * sizeof *all, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (all == MAP_FAILED)
        fault_report((KernelFault){"crash"}, "found no memory to look for races in");
    return all;
}

static gboolean
is_concurrent(const SimtModule *module, const Access *earlier, const Access *now)
{
    return earlier->interval == now->interval &&
           earlier->thread / module->warp_size != now->thread / module->warp_size;
}

G_NORETURN static void
report(const SimtArray *array, unsigned long offset, const Access *earlier, const Access *now,
       int writes)
{
    int line = 0;
    const char *file = source_line_find(earlier->caller - 1, &line);
    KernelFault fault = {"barrier", .has_block = TRUE, .has_thread = TRUE};
    fault.file = source_line_find(now->caller - 1, &fault.line);
    fault.more = g_strdup_printf("thread %u, of another warp, %s it at %s", earlier->thread,
                                 writes ? "read" : "wrote", fault_name_place(file ?: "?", line));
    fault_report(fault, "lacks a __syncthreads before it %s %s (byte %lu)",
                 writes ? "writes" : "reads", fault_name_array(array), offset);
}

void
races_check(const SimtModule *module, const SimtArray *array, unsigned long offset,
            unsigned long size, int writes, const char *caller)
{
    Access now = {module->interval, caller, module->current_thread()};
    for (unsigned long at = offset; at < offset + size && !module->in_atomic; at++) {
        AccessHistory *history = &histories()[array->start + at - module->arena];
        for (int i = 0; i < 2; i++) {
            const Access *earlier = writes ? &history->reads[i] : &history->write;
            if (is_concurrent(module, earlier, &now))
                report(array, at, earlier, &now, writes);
        }
        if (writes)
            history->write = now;
        else
            history->reads[is_concurrent(module, &history->reads[0], &now)] = now;
    }
}
