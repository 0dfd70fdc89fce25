/* Writes a report folder that ttnn-visualizer opens. */
#include "plugins/common/json.h"
#include "plugins/common/output.h"
#include "plugins/common/ttnn/report.h"
#include "plugins/common/ttnn/writer.h"

#include <errno.h>
#include <stdio.h>
#include <tenspect/plugin.h>
#include <unistd.h>

typedef struct {
    const char *folder;
    char *database, *config;
    gboolean made_folder;
    Writer *writer;
} Export;

static int
export_open(const TspHost *host, void *state)
{
    Export *export = state;
    const TspValue *output = host->option(host, "output");
    if (output->text == NULL)
        return host->fail(host, "a report is a folder: give its name with -o, or as 'output'");
    export->folder = output->text;
    export->database = g_build_filename(export->folder, TTNN_DATABASE, NULL);
    export->config = g_build_filename(export->folder, TTNN_CONFIG, NULL);
    const char *found = access(export->database, F_OK) == 0 ? export->database
                        : access(export->config, F_OK) == 0 ? export->config
                                                            : NULL;
    if (found != NULL && !report_is_ours(export->database))
        return host->fail_at(host, output, "%s is not from an earlier export, so it is kept",
                             found);
    export->made_folder = access(export->folder, F_OK) != 0;
    if (g_mkdir_with_parents(export->folder, 0777) != 0)
        return host->fail_at(host, output, "cannot make %s: %s", export->folder, g_strerror(errno));
    host->want(host, TSP_WANT_FINDINGS);
    export->writer = writer_new(host, export->folder);
    return export->writer != NULL ? 0 : -1;
}

static int
export_event(G_GNUC_UNUSED const TspHost *host, void *state, const TspEvent *event)
{
    return writer_event(((Export *)state)->writer, event);
}

static int
export_conclude(const TspHost *host, void *state, const TspResult *result)
{
    Export *export = state;
    if (result->error != NULL && !result->nothing_checked)
        return 0;
    g_autofree char *name = g_path_get_basename(export->folder);
    g_autoptr(GString) text = g_string_new(NULL);
    json_append(text, &(TspValue)TSP_MAP(NULL, &(TspValue)TSP_TEXT("report_name", name), 1));
    g_string_append_c(text, '\n');
    g_autoptr(Output) config = output_open(host, export->config);
    if (config == NULL || output_write(config, text->str, text->len) < 0 ||
        writer_finish(export->writer, result) < 0)
        return -1;
    if (rename(writer_database(export->writer), export->database) != 0)
        return host->fail(host, "cannot write %s: %s", export->database, g_strerror(errno));
    g_autofree char *quoted = g_shell_quote(export->folder);
    if (output_commit(config) < 0)
        return -1;
    host->print(host, "wrote the report; to open it: ttnn-visualizer --profiler-path %s\n", quoted);
    return 0;
}

static void
export_close(G_GNUC_UNUSED const TspHost *host, void *state)
{
    Export *export = state;
    g_clear_pointer(&export->writer, writer_free);
    /* It is empty only after a failure. */
    if (export->made_folder)
        rmdir(export->folder);
    g_free(export->database);
    g_free(export->config);
}

static const TspOption options[] = {
    {"output", TSP_OPTION_PATH, .flags = TSP_OPTION_OUTPUT,
     .help = "the report's folder; an earlier export there is replaced"},
    {0},
};

TSP_ANALYSIS(.name = "ttnn", .summary = "writes a report that ttnn-visualizer opens",
             .options = options, .state_size = sizeof(Export), .open = export_open,
             .close = export_close, .event = export_event, .needs_no_tensors = 1,
             .conclude = export_conclude);
