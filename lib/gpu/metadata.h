/* The MessagePack note of an AMD code object, version 3 and later. */
#pragma once

#include "lib/gpu/image.h"

/* Adds what it says of `image->symbol`. To a signature that is known, it adds only names. */
void metadata_read(const char *data, size_t size, Image *image);
