/* Writes a report folder that ttnn-visualizer opens. */
#include "lib/analysis/output-folder.h"
#include "lib/base/json.h"
#include "lib/ttnn/report.h"
#include "lib/ttnn/writer.h"

#include <tenspect/plugin.h>
#include <unistd.h>

typedef struct {
    const char *folder;
    OutputFolder *files;
    Output *database; /* SQLite writes it, but would not notice a failure at its closing. */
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
    g_autofree char *database = g_build_filename(export->folder, TTNN_DATABASE, NULL);
    g_autofree char *config = g_build_filename(export->folder, TTNN_CONFIG, NULL);
    const char *found = access(database, F_OK) == 0 ? database
                        : access(config, F_OK) == 0 ? config
                                                    : NULL;
    if (found != NULL && !report_is_ours(database))
        return host->fail_at(host, output, "%s is not from an earlier export, so it is kept",
                             found);
    if ((export->files = output_folder_open(host, export->folder)) == NULL ||
        (export->database = output_folder_add(export->files, TTNN_DATABASE)) == NULL)
        return -1;
    host->want(host, TSP_WANT_FINDINGS);
    g_autofree char *draft = output_folder_draft(export->files, TTNN_DATABASE);
    export->writer = writer_new(host, draft, database);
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
    if (result_broke_off(result))
        return 0;
    g_autofree char *name = g_path_get_basename(export->folder);
    g_autoptr(GString) text = g_string_new(NULL);
    json_append(text, &(TspValue)TSP_MAP(NULL, &(TspValue)TSP_TEXT("report_name", name), 1));
    g_string_append_c(text, '\n');
    g_autoptr(Output) config = output_folder_add(export->files, TTNN_CONFIG);
    if (config == NULL || output_write(config, text->str, text->len) < 0 ||
        output_commit(config) < 0 || writer_finish(export->writer, result) < 0 ||
        output_commit(export->database) < 0 || output_folder_commit(export->files) < 0)
        return -1;
    g_autofree char *quoted = g_shell_quote(export->folder);
    host->print(host, "wrote the report; to open it: ttnn-visualizer --profiler-path %s\n", quoted);
    return 0;
}

static void
export_close(G_GNUC_UNUSED const TspHost *host, void *state)
{
    Export *export = state;
    g_clear_pointer(&export->writer, writer_free);
    g_clear_pointer(&export->database, output_free);
    g_clear_pointer(&export->files, output_folder_free);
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
