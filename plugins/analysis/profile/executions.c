#include "plugins/analysis/profile/executions.h"

#include "lib/base/json.h"
#include "lib/trace/timeline.h"
#include "plugins/analysis/profile/folder.h"
#include "plugins/analysis/profile/report.h"

#include <inttypes.h>

/* One that is being traced. */
typedef struct {
    int64_t step;
    uint64_t open_ops;
    Timeline *timeline;
    Timings *timings;
} TracedExecution;

struct Executions {
    const TspHost *host;
    WorkFolder *folder;
    int64_t nth, first_step, latest_step;
    gboolean has_begun, is_warm, was_stopped;
    GPtrArray *open;     /* TracedExecution. An op may outlast its step, so there can be several. */
    Levels *levels;      /* Memory is allocated in the steps between the traces too. */
    GPtrArray *binaries; /* GBytes that are not yet saved. */
    guint binaries_vetted; /* This many of them are known not to be the reference's. */
    int64_t binaries_saved, traces_saved;
};

static void
execution_free(TracedExecution *execution)
{
    g_clear_pointer(&execution->timeline, timeline_free);
    timings_free(execution->timings);
    g_free(execution);
}

Executions *
executions_open(const TspHost *host)
{
    const TspValue *nth = host->option(host, "profile_nth");
    if (nth->integer < 1 || nth->integer > G_MAXINT32) {
        host->fail_at(host, nth, "profile_nth must be from 1 to %d", G_MAXINT32);
        return NULL;
    }
    WorkFolder *folder = folder_open(host);
    if (folder == NULL)
        return NULL;
    host->want(host, TSP_WANT_ARTIFACTS);
    host->want_steps(host, nth->integer);
    Executions *executions = g_new(Executions, 1);
    *executions = (Executions){
        host,
        folder,
        nth->integer,
        .open = g_ptr_array_new_with_free_func((GDestroyNotify)execution_free),
        .levels = levels_new(),
        .binaries = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
    };
    return executions;
}

void
executions_free(Executions *executions)
{
    g_ptr_array_unref(executions->open);
    g_ptr_array_unref(executions->binaries);
    levels_free(executions->levels);
    folder_free(executions->folder);
    g_free(executions);
}

static int
save(Executions *executions, FileKind kind, int64_t number, const void *data, size_t size)
{
    g_autoptr(Output) output =
        output_open(executions->host, folder_claim(executions->folder, kind, number));
    return output == NULL || output_write(output, data, size) < 0 ? -1 : output_commit(output);
}

/* Not before an op begins, so that a kernel that does not compile replaces nothing. */
static int
save_binaries(Executions *executions)
{
    for (guint i = 0; i < executions->binaries->len; i++) {
        GBytes *binary = executions->binaries->pdata[i];
        if (save(executions, FILE_BINARY, ++executions->binaries_saved,
                 g_bytes_get_data(binary, NULL), g_bytes_get_size(binary)) < 0)
            return -1;
    }
    g_ptr_array_set_size(executions->binaries, 0);
    executions->binaries_vetted = 0;
    return 0;
}

typedef struct {
    GString *text;
    const char **table;
} ReportText;

static void
append_row(const void *context, const char *table, const TspValue *row)
{
    const ReportText *report = context;
    if (g_strcmp0(*report->table, table) == 0)
        g_string_append(report->text, ",\n");
    else
        g_string_append_printf(report->text, "%s,\n\"%s\":[\n", *report->table != NULL ? "]" : "",
                               table);
    *report->table = table;
    json_append(report->text, row);
}

static int
conclude(Executions *executions, TracedExecution *execution)
{
    g_autoptr(GString) text = g_string_new(TIMELINE_SIGNATURE);
    g_string_append_printf(text, ",\"execution\":%" PRId64 ",\"step\":%" PRId64,
                           execution->step + 1, execution->step);
    timings_conclude(execution->timings);
    const char *table = NULL;
    report_rows(execution->timings, append_row, &(ReportText){text, &table});
    g_string_append(text, "]}\n");
    executions->traces_saved++;
    return timeline_finish(execution->timeline)
               ?: save(executions, FILE_REPORT, execution->step + 1, text->str, text->len);
}

static int
conclude_those_over(Executions *executions, gboolean all)
{
    for (guint i = executions->open->len; i-- > 0;) {
        TracedExecution *execution = executions->open->pdata[i];
        if (!all && (execution->open_ops > 0 || execution->step >= executions->latest_step))
            continue;
        if (conclude(executions, execution) < 0)
            return -1;
        g_ptr_array_remove_index(executions->open, i);
    }
    return 0;
}

static TracedExecution *
find(const Executions *executions, int64_t step)
{
    for (guint i = 0; i < executions->open->len; i++) {
        if (((TracedExecution *)executions->open->pdata[i])->step == step)
            return executions->open->pdata[i];
    }
    return NULL;
}

static int
enter_step(Executions *executions, int64_t step)
{
    const TspHost *host = executions->host;
    if (!executions->has_begun)
        executions->first_step = executions->latest_step = step;
    executions->has_begun = TRUE;
    executions->latest_step = MAX(executions->latest_step, step);
    if (save_binaries(executions) < 0 || conclude_those_over(executions, FALSE) < 0)
        return -1;
    if (step < 0 || step == INT64_MAX || (step + 1) % executions->nth != 0 ||
        find(executions, step) != NULL)
        return 0;

    const char *path = folder_claim(executions->folder, FILE_TRACE, step + 1);
    if (path == NULL) {
        host->notice(host, "steps go back; only the first pass through each was traced");
        return 0;
    }
    TracedExecution *execution = g_new(TracedExecution, 1);
    *execution = (TracedExecution){
        step, .timeline = timeline_open(host, path, executions->levels),
        .timings = timings_new(executions->is_warm || step > executions->first_step)};
    g_ptr_array_add(executions->open, execution);
    return execution->timeline != NULL ? 0 : -1;
}

/* A program's binaries come before the measurement that says which side compiled them. */
static void
note_measurement(Executions *executions, const TspMeasurement *measurement)
{
    executions->is_warm |= g_str_equal(measurement->name, "warmup");
    if (!g_str_equal(measurement->name, "compile"))
        return;
    if (g_strcmp0(tsp_value_get(&measurement->values, "side")->text, "reference") == 0)
        g_ptr_array_set_size(executions->binaries, (int)executions->binaries_vetted);
    executions->binaries_vetted = executions->binaries->len;
}

int
executions_observe(Executions *executions, const TspEvent *event)
{
    const TspArtifact *artifact = event->artifact;
    if (event->type == TSP_EVENT_ARTIFACT && g_str_equal(artifact->kind, "binary"))
        g_ptr_array_add(executions->binaries, g_bytes_new(artifact->data, artifact->size));
    if (event->type == TSP_EVENT_MEASUREMENT)
        note_measurement(executions, event->measurement);
    if (event->type == TSP_EVENT_FINDING)
        executions->was_stopped |=
            event->finding->severity == TSP_ERROR || (event->finding->flags & TSP_FINDING_STOP);
    if (event->type == TSP_EVENT_OP_BEGIN && enter_step(executions, event->op->step) < 0)
        return -1;

    levels_observe(executions->levels, event);
    TracedExecution *execution =
        find(executions, event->type == TSP_EVENT_MEMORY ? event->memory->step
                         : event->op != NULL             ? event->op->step
                                                         : executions->latest_step);
    if (execution == NULL)
        return 0;
    execution->open_ops += event->type == TSP_EVENT_OP_BEGIN;
    execution->open_ops -= event->type == TSP_EVENT_OP_END;
    timings_observe(executions->host, execution->timings, event);
    return timeline_observe(execution->timeline, event);
}

int
executions_finish(Executions *executions)
{
    const TspHost *host = executions->host;
    const char *path = host->option(host, "working_directory")->text;
    if (conclude_those_over(executions, TRUE) < 0)
        return -1;
    /* An error was reported, which explains the missing files better than a failure here would. */
    if (executions->traces_saved == 0 && executions->was_stopped) {
        host->notice(host, "no trace was written: execution %" PRId64 " was not reached",
                     executions->nth);
        return 0;
    }
    if (executions->traces_saved == 0)
        return host->fail_at(host, host->option(host, "profile_nth"),
                             "no trace was written: profile_nth is %" PRId64
                             ", and no op is in such an execution",
                             executions->nth);
    if (save_binaries(executions) < 0 || folder_remove_stale(executions->folder) < 0)
        return -1;
    if (executions->binaries_saved == 0)
        host->notice(host, "there is no compiled binary to save");
    host->print(host, "\nwrote %s to %s\n",
                format_count((uint64_t)executions->traces_saved, "trace").text, path);
    return 0;
}
