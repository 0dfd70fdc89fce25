/* The layer's variables, which manifest.yaml describes to `tenspect record`. */
#pragma once

#include <glib.h>
#include <tenspect/types.h>

/* KERNEL:NAME=DTYPE */
typedef struct {
    char *kernel, *name; /* Globs. `name` is that of a parameter or of its type, or its number. */
    TspDtype dtype;
    gboolean was_used;
} TypeRule;

typedef struct {
    gboolean times_only;
    GArray *types;     /* TypeRule */
    GStrv ops;         /* As TENSPECT_OPS has them. */
    const char *rerun; /* Our own worker sets it to "1", in place, while it repeats a launch. */
} LayerSettings;

gboolean layer_settings_read(LayerSettings *own, GError **error);
void layer_settings_clear(LayerSettings *own);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LayerSettings, layer_settings_clear)
