/* A program's tensors: what the file says of them, and their first values. */
#pragma once

#include "core/flow/run.h"
#include "core/program/program.h"

/* Reads `tensor->node`. */
gboolean tensors_read(ProgramTensor *tensor, GError **error);

/* Loads or generates the values. This is where a tensor from a file gets its dtype and shape. */
GBytes *tensors_initialize(ProgramTensor *tensor, Run *run, GError **error);

/* Zeroed memory for the tensor's values; NULL where there is not enough. */
void *tensors_allocate(const ProgramTensor *tensor, GError **error);

/* The tensor's dtype, or for a complex one that of its parts. */
const TspDtypeInfo *tensors_part_type(const ProgramTensor *tensor);
TspView tensors_view(const ProgramTensor *tensor, GBytes *values);

/* The same bits for the same arguments, on every machine. */
uint64_t random_bits(uint64_t seed, uint64_t counter);
