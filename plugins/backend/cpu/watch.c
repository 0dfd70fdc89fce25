#include "plugins/backend/cpu/watch.h"

#include "lib/base/format.h"
#include "plugins/backend/cpu/buffer.h"
#include "plugins/backend/cpu/fault.h"
#include "plugins/backend/cpu/races.h"
#include "plugins/backend/cpu/source-line.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <signal.h>
#include <ucontext.h>

typedef void (*Check)(const char *address, unsigned long size, int writes, const char *caller);

static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};

/* Hooks and signal handlers get no context, and one kernel runs at a time. */
static struct {
    const TspHost *host;
    const TspLaunch *launch;
    const SimtModule *module;
    Check *hook;
    struct sigaction actions[G_N_ELEMENTS(signals)];
    stack_t stack;
} watched;

/* `offset` is that of the first byte outside, and `extent` the size of what was missed. */
G_NORETURN static void
fail_access(KernelFault fault, const char *what, int64_t offset, uint64_t extent, unsigned unit,
            int writes, const char *caller)
{
    int64_t element = (offset - (offset < 0 ? (int64_t)unit - 1 : 0)) / (int64_t)unit;
    const TspValue details[] = {TSP_TEXT("access", writes ? "write" : "read"),
                                TSP_INT("byte_offset", offset), TSP_INT("offset", element)};
    fault.kind = "out_of_bounds";
    fault.file = source_line_find(caller - 1, &fault.line);
    fault.has_block = fault.has_thread = TRUE;
    fault.details = details;
    fault.detail_count = G_N_ELEMENTS(details) - (fault.tensor == NULL);
    fault_report(fault, "%s %s of %s (%s %" PRId64 " of %s)", writes ? "wrote" : "read",
                 offset < 0 ? "before the start" : "past the end", what,
                 fault.tensor != NULL ? "offset" : "byte", element,
                 format_count(extent / unit, fault.tensor != NULL ? "element" : "byte").text);
}

static void
check_shared(const char *address, unsigned long size, int writes, const char *caller)
{
    const SimtArray *array = watched.module->arrays + watched.module->array_count - 1;
    while (address < (const char *)array->start - SIMT_BAND_BYTES)
        array--;
    int64_t offset = address - (const char *)array->start;
    if (offset < 0 || offset + size > array->size)
        fail_access((KernelFault){0}, fault_name_array(array),
                    offset < 0 ? offset : MAX(offset, (int64_t)array->size), array->size, 1, writes,
                    caller);
    races_check(watched.module, array, offset, size, writes, caller);
}

G_NORETURN static void
fail_index(const char *code)
{
    KernelFault fault = {"out_of_bounds", .has_block = TRUE, .has_thread = TRUE};
    fault.file = source_line_find(code, &fault.line);
    fault_report(fault, "used an index outside an array's declared size");
}

G_NORETURN static void
fail_alignment(const char *address, const char *code)
{
    KernelFault fault = {"crash", .has_block = TRUE, .has_thread = TRUE};
    fault.file = source_line_find(code, &fault.line);
    fault_report(fault,
                 "used a misaligned address, on which an NVIDIA GPU faults: it is a multiple of "
                 "only %u, and its type needs more",
                 1u << __builtin_ctzll((uintptr_t)address));
}

static void
check_access(const char *address, unsigned long size, int writes, const char *caller)
{
    if (writes < 0)
        fail_alignment(address, caller - 1);
    if (size == 0 && address == NULL)
        fail_index(caller - 1);
    if (watched.module != NULL &&
        (uintptr_t)address - (uintptr_t)watched.module->arena < SIMT_ARENA_BYTES)
        check_shared(address, size, writes, caller);

    for (size_t i = 0; i < watched.launch->arg_count; i++) {
        const TspArg *arg = watched.launch->args[i];
        if (arg->buffer == NULL || !buffer_surrounds(arg->buffer, address))
            continue;
        int64_t offset = address - buffer_values(arg->buffer);
        if (offset < 0 || offset + size > arg->bytes)
            fail_access((KernelFault){.tensor = arg->tensor}, arg->tensor,
                        offset < 0 ? offset : MAX(offset, (int64_t)arg->bytes), arg->bytes,
                        watched.host->dtype(arg->dtype)->size, writes, caller);
        return;
    }
}

static const void *
program_counter(const ucontext_t *context)
{
#if defined(__x86_64__)
    return (const void *)context->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
    return (const void *)context->uc_mcontext.pc;
#else
    return NULL;
#endif
}

/* The fault is the kernel's own and synchronous. If this crashes too, the core still reports it. */
static void
on_signal(int number, siginfo_t *info, void *context)
{
    if (watched.hook != NULL && (number == SIGILL || number == SIGTRAP))
        fail_index(program_counter(context));
    /* Unless every access is a call, the compiler need not keep the thread's index in memory. */
    KernelFault fault = {"crash", .has_block = TRUE, .has_thread = watched.hook != NULL};
    fault.file = source_line_find(program_counter(context), &fault.line);
    if (number == SIGBUS || (number == SIGSEGV && info->si_code == SI_KERNEL))
        fault.more = "the address is wild, or misaligned for a vector such as float4";
    fault_report(fault, "crashed with SIG%s (%s)", sigabbrev_np(number), sigdescr_np(number));
}

void
watch_begin(const TspHost *host, const TspLaunch *launch, void *library, const SimtModule *module)
{
    static char spare_stack[1 << 20];
    fault_set_context(host, module);
    watched.host = host;
    watched.launch = launch;
    watched.module = module;
    watched.hook = dlsym(library, "tenspect_check");
    if (watched.hook != NULL)
        *watched.hook = check_access;

    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, &watched.stack);
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaction(signals[i], &action, &watched.actions[i]);
}

void
watch_end(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaction(signals[i], &watched.actions[i], NULL);
    sigaltstack(&watched.stack, NULL);
    if (watched.hook != NULL)
        *watched.hook = NULL;
}
