/* The functions of capture.h. They need only libc, and pass each call on if capture is on. */
#include "core/capture/entries.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#undef tsp_op_end
#undef tsp_op_input
#undef tsp_op_output

static int is_off;
static const CaptureEntries *entries;

static void
connect_once(void)
{
    int saved = errno;
    entries = tenspect_stub_connect();
    __atomic_store_n(&is_off, entries == NULL, __ATOMIC_RELAXED);
    errno = saved;
}

static __attribute__((noinline)) int
connect_to_core(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* An instrumented malloc() comes back here while the core is being loaded. */
    static __thread volatile int is_connecting;
    if (is_connecting)
        return 0;
    is_connecting = 1;
    pthread_once(&once, connect_once);
    is_connecting = 0;
    return entries != NULL;
}

/* Before there are threads: a fork while another one loads the core would leave it half loaded. */
static __attribute__((constructor)) void
connect_early(void)
{
    if (capture_is_asked_for(secure_getenv("TENSPECT_RUN")))
        connect_to_core();
}

static inline int
is_on(void)
{
    return __builtin_expect(!__atomic_load_n(&is_off, __ATOMIC_RELAXED), 0) && connect_to_core();
}

int
tsp_capturing(void)
{
    return is_on() && entries->capturing();
}

/* Apart, so that the call which finds capture off needs no stack frame. */
static __attribute__((noinline)) TspOp *
begin_at(const char *name, const char *file, int line)
{
    return is_on() ? entries->op_begin(&(TspOp){.name = name, .file = file, .line = line}) : NULL;
}

TspOp *
tsp_op_begin_at(const char *name, const char *file, int line)
{
    return __atomic_load_n(&is_off, __ATOMIC_RELAXED) ? NULL : begin_at(name, file, line);
}

TspOp *
tsp_op_begin_with(const TspOp *op)
{
    return is_on() ? entries->op_begin(op) : NULL;
}

void
tsp_op_end(TspOp *op)
{
    if (op != NULL && is_on())
        entries->op_end(op);
}

void
tsp_op_tensor(TspOp *op, const TspTensor *tensor)
{
    if (op != NULL && is_on())
        entries->op_tensor(op, tensor);
}

void
tsp_op_input(TspOp *op, const char *name, const TspView *view)
{
    if (op != NULL && view != NULL && is_on())
        entries->op_tensor(op, &(TspTensor){name, .direction = TSP_INPUT, .view = *view});
}

void
tsp_op_output(TspOp *op, const char *name, const TspView *view)
{
    if (op != NULL && view != NULL && is_on())
        entries->op_tensor(op, &(TspTensor){name, .direction = TSP_OUTPUT, .view = *view});
}

void
tsp_op_attribute(TspOp *op, const TspValue *attribute)
{
    if (op != NULL && is_on())
        entries->op_attribute(op, attribute);
}

void
tsp_step(int64_t step)
{
    if (is_on())
        entries->step(step, 0);
}

void
tsp_next_step(void)
{
    if (is_on())
        entries->step(1, 1);
}

void
tsp_memory(const TspMemory *memory)
{
    if (is_on())
        entries->memory(memory);
}

void
tsp_memory_sample(const char *device, uint64_t allocated, uint64_t reserved)
{
    if (is_on())
        entries->memory(&(TspMemory){TSP_MEMORY_SAMPLE, device, .allocated = allocated, reserved});
}

void
tsp_memory_allocate(const char *device, const void *address, uint64_t bytes)
{
    if (is_on())
        entries->memory(
            &(TspMemory){TSP_MEMORY_ALLOCATE, device, .address = (uintptr_t)address, bytes});
}

void
tsp_memory_release(const char *device, const void *address)
{
    if (is_on())
        entries->memory(&(TspMemory){TSP_MEMORY_RELEASE, device, .address = (uintptr_t)address});
}

void
tsp_emit(const TspEvent *event)
{
    if (is_on())
        entries->emit(event);
}

void
tsp_notice(const char *text)
{
    TspMeasurement notice = {"notice", "capture",
                             .values = TSP_MAP(NULL, &(TspValue)TSP_TEXT("text", text), 1)};
    if (text != NULL && is_on())
        entries->emit(&(TspEvent){TSP_EVENT_MEASUREMENT, .measurement = &notice});
}

void
tsp_finish(void)
{
    if (is_on())
        entries->finish();
}
