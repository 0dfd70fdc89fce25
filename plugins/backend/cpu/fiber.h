/* A function on a stack of its own, which can pause and go on. */
#pragma once

typedef struct Fiber Fiber;

/* NULL where there is no memory. `body` runs once for each start, from the first resume on. */
Fiber *fiber_new(void (*body)(void), unsigned number);
void fiber_free(Fiber *fiber);

/* Returns when the fiber pauses or its body returns. In the latter case, the next resume starts it.
 */
void fiber_resume(Fiber *fiber);
/* A hint that it will soon be resumed. */
void fiber_prefetch(const Fiber *fiber);
/* From within a fiber. */
void fiber_pause(void);
