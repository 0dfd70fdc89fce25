/* TspValue trees that own their contents. */
#pragma once

#include <glib.h>
#include <tenspect/types.h>

TspValue value_copy(const TspValue *value);
void value_clear(TspValue *value);
void value_free(TspValue *value);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TspValue, value_clear)

/* Whether it is absent or a map, and each map within has its keys. For what others hand in. */
gboolean value_is_map(const TspValue *value);
#define VALUE_A_MAP "a TSP_MAP whose items have keys"

/* Add to an owned list or map: the first a copy, the second `item` itself, under `key`. */
void value_add(TspValue *container, TspValue item);
void value_adopt(TspValue *container, const char *key, TspValue item);

/* For sending to another process. The variant is floating, and of the type "(msv)". */
GVariant *value_pack(const TspValue *value);
TspValue value_unpack(GVariant *packed);
