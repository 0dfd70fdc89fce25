/* Saves kernel sources and compiled binaries. */
#include "lib/analysis/output.h"

#include <errno.h>
#include <tenspect/plugin.h>

typedef struct {
    GHashTable *saved; /* File names. */
} Artifacts;

static int
artifacts_open(const TspHost *host, void *state)
{
    ((Artifacts *)state)->saved = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const TspValue *folder = host->option(host, "output");
    if (host->want(host, TSP_WANT_ARTIFACTS) == 0)
        return host->fail(host, "this source has no artifacts");
    if (g_mkdir_with_parents(folder->text, 0777) != 0)
        return host->fail_at(host, folder, "cannot create %s: %s", folder->text, g_strerror(errno));
    return 0;
}

static void
artifacts_close(G_GNUC_UNUSED const TspHost *host, void *state)
{
    g_hash_table_unref(((Artifacts *)state)->saved);
}

static int
artifacts_event(const TspHost *host, void *state, const TspEvent *event)
{
    Artifacts *artifacts = state;
    if (event->type != TSP_EVENT_ARTIFACT)
        return 0;

    /* The kind leads, so that a kernel's source never replaces the original in the same folder. */
    const TspArtifact *artifact = event->artifact;
    char *name = g_strdup_printf("%s-%s", artifact->kind, artifact->name);
    for (guint copy = 2; g_hash_table_contains(artifacts->saved, g_strdelimit(name, "/", '_'));
         copy++) {
        g_free(name);
        name = g_strdup_printf("%s-%u-%s", artifact->kind, copy, artifact->name);
    }
    g_hash_table_add(artifacts->saved, name);

    g_autofree char *path = g_build_filename(host->option(host, "output")->text, name, NULL);
    g_autoptr(Output) output = output_open(host, path);
    if (output == NULL || output_write(output, artifact->data, artifact->size) < 0)
        return -1;
    return output_commit(output);
}

static const TspOption options[] = {
    {"output", TSP_OPTION_PATH, .flags = TSP_OPTION_REQUIRED | TSP_OPTION_OUTPUT,
     .help = "a folder; created if it is missing"},
    {0},
};

TSP_ANALYSIS(.name = "artifacts", .summary = "saves kernel sources and compiled binaries",
             .options = options, .state_size = sizeof(Artifacts), .open = artifacts_open,
             .close = artifacts_close, .event = artifacts_event);
