/* Gives ops the traits that the tables in etc/ops/ list for them. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

/* Remembers the answers for the ops of one flow. */
GHashTable *traits_cache_new(void);
/* Sets those of an op that declares none. */
gboolean traits_look_up(GHashTable *cache, TspOp *op, GError **error);
