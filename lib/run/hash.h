/* xxHash, with the widest vectors that the processor has where the library can choose. */
#pragma once

#include <xxhash.h>
#ifdef HAVE_XXH3_128BITS_DISPATCH
#include <xxh_x86dispatch.h>
#endif
