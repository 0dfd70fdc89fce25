/* Gives what ttnn-visualizer's backend answers for a route. */
#include "lib/base/names.h"
#include "lib/base/temporary.h"
#include "lib/ttnn/writer.h"
#include "plugins/analysis/ttnn-json/route.h"

#include <tenspect/plugin.h>

typedef struct {
    Route route;
    Output *output;
    char *path; /* Of the report that the source has handed over. */
    int64_t rank;
    /* For any other source. */
    Temporary folder;
    char *database;
    Writer *writer;
} Serializer;

static int
serializer_open(const TspHost *host, void *state)
{
    Serializer *serializer = state;
    if (route_parse(host, host->option(host, "route"), &serializer->route) < 0)
        return -1;
    host->want(host, TSP_WANT_FINDINGS);
    serializer->output = output_open(host, host->option(host, "output")->text);
    return serializer->output != NULL ? 0 : -1;
}

static Writer *
get_writer(const TspHost *host, Serializer *serializer)
{
    if (serializer->folder.stem != NULL)
        return serializer->writer;
    int code = temporary_make_folder(&serializer->folder, g_get_tmp_dir(), TTNN_DATABASE, 0700);
    if (code != 0) {
        host->fail(host, "cannot write in %s: %s", g_get_tmp_dir(), g_strerror(code));
        return NULL;
    }
    serializer->database = g_build_filename(serializer->folder.path, TTNN_DATABASE, NULL);
    return serializer->writer = writer_new(host, serializer->database, serializer->database);
}

static int
serializer_event(const TspHost *host, void *state, const TspEvent *event)
{
    Serializer *serializer = state;
    if (serializer->path != NULL)
        return 0;
    if (serializer->writer == NULL && event->type == TSP_EVENT_MEASUREMENT &&
        g_str_equal(event->measurement->name, TTNN_HAND_OVER)) {
        serializer->path = g_strdup(tsp_value_get(&event->measurement->values, "path")->text);
        serializer->rank = tsp_value_get(&event->measurement->values, "rank")->integer;
        return 0;
    }
    return get_writer(host, serializer) != NULL ? writer_event(serializer->writer, event) : -1;
}

static int
serialize(Serializer *serializer, Report *report)
{
    g_autoptr(GString) text = g_string_new(NULL);
    JsonStream stream = {report, serializer->output, text};
    report->rank = serializer->rank;
    serializer->route.serialize(&stream, &serializer->route);
    return stream_finish(&stream);
}

/* Flaws in a report are findings, and this is the last chance to make those. */
static int
serializer_finish(const TspHost *host, void *state)
{
    Serializer *serializer = state;
    if (serializer->path == NULL)
        return 0;
    const TspValue *output = host->option(host, "output");
    if (names_are_one_file(output->text, serializer->path))
        return host->fail_at(host, output, "%s is the report itself, so it is kept", output->text);
    g_autoptr(Report) report = report_open(host, serializer->path);
    return report != NULL ? serialize(serializer, report) : -1;
}

static int
serializer_conclude(const TspHost *host, void *state, const TspResult *result)
{
    Serializer *serializer = state;
    if (result->error != NULL || serializer->path != NULL)
        return 0;
    if (get_writer(host, serializer) == NULL || writer_finish(serializer->writer, result) < 0)
        return -1;
    g_autoptr(Report) report = report_open(host, serializer->database);
    if (report == NULL)
        return -1;
    g_free(report->path);
    report->path = g_strdup("the source, as a TT-NN report");
    return serialize(serializer, report);
}

static void
serializer_close(G_GNUC_UNUSED const TspHost *host, void *state)
{
    Serializer *serializer = state;
    route_clear(&serializer->route);
    g_clear_pointer(&serializer->output, output_free);
    g_clear_pointer(&serializer->writer, writer_free);
    temporary_clear(&serializer->folder);
    g_free(serializer->database);
    g_free(serializer->path);
}

static const TspOption options[] = {
    {"route", TSP_OPTION_TEXT, "operations",
     "as below the visualizer's /api, such as operations/3 or tensors?device_id=0"},
    {"output", TSP_OPTION_PATH, .flags = TSP_OPTION_OUTPUT,
     .help = "the file to write; by default it is printed"},
    {0},
};

TSP_ANALYSIS(.name = "ttnn-json", .summary = "writes the JSON of ttnn-visualizer's backend",
             .options = options, .state_size = sizeof(Serializer), .open = serializer_open,
             .close = serializer_close, .event = serializer_event, .finish = serializer_finish,
             .needs_no_tensors = 1, .conclude = serializer_conclude);
