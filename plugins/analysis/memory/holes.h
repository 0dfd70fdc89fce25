/* The free room between buffers whose addresses are known. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t count, bytes, largest;
} Gaps;

typedef struct Holes Holes;

Holes *holes_new(void);
void holes_free(Holes *holes);
/* FALSE if it overlaps another buffer: the addresses then are not those of one space. */
gboolean holes_occupy(Holes *holes, uint64_t address, uint64_t bytes);
void holes_vacate(Holes *holes, uint64_t address);
Gaps holes_measure(const Holes *holes);
