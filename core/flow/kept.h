/* Tensors that a stage owns: TspHost's keep(), permute() and release(). */
#pragma once

#include <tenspect/host.h>

const TspTensor *kept_new(const TspHost *host, const TspTensor *tensor, int values);
const TspTensor *kept_permute(const TspHost *host, const TspTensor *tensor, const int32_t *order);
void kept_release(const TspTensor *kept);
