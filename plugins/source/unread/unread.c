/* Recognises tensor files that no other source reads, so that a folder with one is never clean. */
#include "plugins/source/unread/archives.h"
#include "plugins/source/unread/formats.h"
#include "plugins/source/unread/json-arrays.h"

#include <glib.h>

/* NULL where nothing says that the file holds tensors. */
static const char *
find_reason(const TspRequest *request)
{
    return request->is_folder
               ? NULL
               : formats_find_marker(request) ?: formats_find(request) ?: json_arrays_find(request) ?: archives_find(request);
}

static TspProbe
unread_probe(const TspRequest *request)
{
    if (find_reason(request) == NULL)
        return TSP_PROBE_NO;
    /* A hidden file goes only to a source that is sure of it. */
    return g_str_has_suffix(request->path, "/.zarray") ? TSP_PROBE_YES : TSP_PROBE_MAYBE;
}

static int
unread_next(const TspHost *host, G_GNUC_UNUSED void *state, const TspRequest *request)
{
    const char *reason = find_reason(request) ?: "this source reads no file";
    if (!request->in_folder)
        return host->fail(host, "%s", reason);
    if (!host->option(host, "skip_unread")->integer)
        return host->fail(host, "%s, or --ignore it", reason);
    host->notice(host, "%s: skipped: %s", request->path, reason);
    return 0;
}

static const TspOption options[] = {
    {"skip_unread", TSP_OPTION_BOOL, "false", "in a folder, give such a file only a note"},
    {0},
};

TSP_SOURCE(.name = "unread", .summary = "reports tensor files that no other source reads",
           .options = options, .probe = unread_probe, .next = unread_next);
