/* The clock of host times: monotonic, and the same in every process. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t
clock_nanoseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}
