#include "lib/kernels/artifact.h"

#include <glib.h>

int
artifact_emit(const TspHost *host, const char *source, const char *suffix, const char *kind,
              const void *data, size_t size)
{
    if (!(host->wanted(host) & TSP_WANT_ARTIFACTS))
        return 0;
    g_autofree char *base = g_path_get_basename(source);
    g_autofree char *name = g_strconcat(base, suffix, NULL);
    TspArtifact artifact = {.name = name, .kind = kind, .data = data, .size = size};
    return host->emit(host, &(TspEvent){.type = TSP_EVENT_ARTIFACT, .artifact = &artifact});
}

int
artifact_emit_file(const TspHost *host, const char *source, const char *suffix, const char *kind,
                   const char *path)
{
    if (!(host->wanted(host) & TSP_WANT_ARTIFACTS))
        return 0;
    g_autofree char *contents = NULL;
    g_autoptr(GError) error = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &contents, &size, &error))
        return host->fail(host, "%s", error->message);
    return artifact_emit(host, source, suffix, kind, contents, size);
}
