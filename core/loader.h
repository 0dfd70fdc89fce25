/* Finds and loads plugins. A loaded plugin stays for the life of the process. */
#pragma once

#include <glib.h>
#include <tenspect/plugin.h>

typedef struct {
    TspPlugin table; /* Our own copy, at this release's size. */
    char *path;
} Plugin;

const char *plugin_kind_name(TspPluginKind kind);

/* The names of the installed plugins of a kind, sorted. Loads none. */
GPtrArray *plugin_names(TspPluginKind kind);
/* NULL if it is not installed. */
char *plugin_path(TspPluginKind kind, const char *name);

const Plugin *plugin_load(TspPluginKind kind, const char *name, GError **error);
const Plugin *plugin_load_file(const char *path, TspPluginKind kind, const char *name,
                               GError **error);
