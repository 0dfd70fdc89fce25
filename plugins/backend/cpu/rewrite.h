/* The two things in HIP and CUDA source that no macro can turn into C++. */
#pragma once

/*
 * Takes preprocessed source, and keeps its lines. A `__shared__` variable becomes a reference to
 * memory that the scheduler watches, and `<<<...>>>` in host code is dropped.
 */
char *rewrite_source(const char *source);
