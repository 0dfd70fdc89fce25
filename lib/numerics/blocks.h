/* Presents the values of a block type as f32, decoded as they are read. */
#pragma once

#include "numerics.h"

/*
 * `blocks` has a block type, and must outlive the result. Its index 0, ..., 0 is the first element
 * of a block, and its strides count elements and are not negative.
 */
Values blocks_as_f32(const Values *blocks);
