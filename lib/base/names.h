/* Comparing, splitting and suggesting names. */
#pragma once

#include <glib.h>

/* The name that `word` is most likely a typo for, or NULL. */
const char *names_nearest(const char *word, const GPtrArray *names);
/* "; did you mean 'x'?" for a near name, else "; expected a, b or c", or "" with no names. */
char *names_suggest(const char *word, const GPtrArray *names);

/* Orders runs of digits by their value, so that "layer.2" precedes "layer.10". */
int names_compare_natural(const char *a, const char *b);

/* The parts of "a|b|c", in an array that owns them. */
GPtrArray *names_split(const char *joined);

/* The length of a path without its extension. A number, as in "layer.10", is no extension. */
size_t names_stem_length(const char *path);
/* Without "-00001-of-00004", so that a tensor's name does not depend on the shard that it is in. */
char *names_without_shard(const char *stem);
/* FALSE where either is NULL or does not exist. */
gboolean names_are_one_file(const char *a, const char *b);

/*
 * Whether the last part of an op's path is in a list that ends with NULL, whatever its case, its
 * underscores and any prefix such as "aten::" or "MPI_". The list has only small letters.
 */
gboolean names_is_one_of(const char *path, const char *const *words);
