/* Tensors that a stage owns: TspHost's keep(), permute(), reinterpret() and release(). */
#pragma once

#include <tenspect/host.h>

const TspTensor *kept_new(const TspHost *host, const TspTensor *tensor, int what);
const TspTensor *kept_reinterpret(const TspHost *host, const TspTensor *tensor,
                                  const TspView *layout, int64_t offset);
void kept_release(const TspTensor *kept);
