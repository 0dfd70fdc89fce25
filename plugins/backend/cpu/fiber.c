#include "plugins/backend/cpu/fiber.h"

#include <glib.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    STACK_BYTES = 1 << 20,
    GUARD_BYTES = 68 << 10, /* An odd number of pages spreads the stacks over the TLB's sets. */
    /* Tops that all lay at one offset in a page would fight over a few sets of the cache. */
    STAGGER_BYTES = 576,
    STAGGER_STEPS = 128,
    PREFETCHED_LINES = 5
};

static void fiber_main(void);

#if defined(__x86_64__) && !defined(FIBER_PORTABLE)

/* swapcontext() makes a system call, which would be most of a barrier's cost. */
typedef void *Context;
#define context_top(context) ((const char *)*(context))

void fiber_switch(Context *from, Context *to);
__asm__(".pushsection .text\n"
        ".hidden fiber_switch\n"
        ".globl fiber_switch\n"
        ".type fiber_switch, @function\n"
        "fiber_switch:\n"
        "    pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15\n"
        "    movq %rsp, (%rdi)\n"
        "    movq (%rsi), %rsp\n"
        "    popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp\n"
        "    popq %rax\n" /* A `ret` would be predicted to go to the other stack's caller. */
        "    jmp *%rax\n"
        ".size fiber_switch, . - fiber_switch\n"
        ".popsection\n");

/* As if fiber_switch() had been called from the very start of fiber_main(). */
static void
context_start(Context *context, char *stack, size_t size)
{
    void **top = (void **)(void *)(stack + size);
    top[-2] = (void *)fiber_main;
    *context = top - 8;
}

#else

typedef ucontext_t Context;
#define context_top(context) ((const char *)(context))
#define fiber_switch swapcontext

static void
context_start(Context *context, char *stack, size_t size)
{
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    makecontext(context, fiber_main, 0);
}

#endif

struct Fiber {
    Context context;
    void (*body)(void);
    char *mapping;
};

static Context outside;
static Fiber *running;

static void
fiber_main(void)
{
    while (TRUE) {
        running->body();
        fiber_pause();
    }
}

Fiber *
fiber_new(void (*body)(void), unsigned number)
{
    char *mapping = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    mprotect(mapping, GUARD_BYTES, PROT_NONE);
    Fiber *fiber = g_new0(Fiber, 1);
    fiber->body = body;
    fiber->mapping = mapping;
    context_start(&fiber->context, mapping + GUARD_BYTES,
                  STACK_BYTES - number % STAGGER_STEPS * STAGGER_BYTES);
    return fiber;
}

void
fiber_free(Fiber *fiber)
{
    munmap(fiber->mapping, GUARD_BYTES + STACK_BYTES);
    g_free(fiber);
}

void
fiber_resume(Fiber *fiber)
{
    running = fiber;
    fiber_switch(&outside, &fiber->context);
}

void
fiber_prefetch(const Fiber *fiber)
{
    for (int line = 0; line < PREFETCHED_LINES; line++)
        __builtin_prefetch(context_top(&fiber->context) + 64 * line);
}

void
fiber_pause(void)
{
    fiber_switch(&running->context, &outside);
}
