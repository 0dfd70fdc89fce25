/* The baseline of the benchmarks in memory: an XOR of every word, with no prefetching. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
__attribute__((target_clones("avx2", "default")))
#endif
static uint64_t
read_plainly(const uint64_t *words, size_t bytes)
{
    uint64_t lanes[4] = {0}, others[4] = {0};
    for (size_t at = 0; at < bytes / sizeof *words; at += 8) {
        for (size_t i = 0; i < 4; i++) {
            lanes[i] ^= words[at + i];
            others[i] ^= words[at + 4 + i];
        }
    }
    return lanes[0] ^ lanes[1] ^ lanes[2] ^ lanes[3] ^ others[0] ^ others[1] ^ others[2] ^
           others[3];
}
