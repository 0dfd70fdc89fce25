/* tenspect.h, through the shared library. */
#include <glib.h>
#include <glib/gstdio.h>
#include <math.h>
#include <tenspect/tenspect.h>

static char *
write_npy(const float *values, int count)
{
    char *path = NULL;
    g_close(g_file_open_tmp("tenspect-XXXXXX.npy", &path, NULL), NULL);
    g_autoptr(GString) file = g_string_new_len("\x93NUMPY\x01\x00\x76\x00", 10);
    g_autofree char *header =
        g_strdup_printf("{'descr': '=f4', 'fortran_order': False, 'shape': (%d,)}", count);
    g_string_append_printf(file, "%-117s\n", header);
    g_string_append_len(file, (const char *)values, count * (gssize)sizeof *values);
    g_assert_true(g_file_set_contents(path, file->str, (gssize)file->len, NULL));
    return path;
}

static void
test_shipped_pipeline_runs_twice(void)
{
    g_autofree char *path = write_npy((const float[]){1, 2, NAN}, 3);
    TspPipeline *pipeline = tsp_pipeline_shipped("check");
    g_assert_cmpint(tsp_pipeline_set_text(pipeline, "source", path, NULL), ==, 0);
    TspResult *results[] = {tsp_pipeline_run(pipeline, NULL), tsp_pipeline_run(pipeline, NULL)};
    tsp_pipeline_free(pipeline);

    for (size_t i = 0; i < G_N_ELEMENTS(results); i++) {
        g_assert_null(results[i]->error);
        g_assert_cmpint(results[i]->verdict, ==, TSP_VERDICT_FAILED);
        g_assert_cmpuint(results[i]->finding_count, ==, 1);
        const TspFinding *finding = results[i]->findings[0];
        g_assert_cmpint(finding->index[0], ==, 2);
        g_assert_true(g_str_has_prefix(finding->op->name, "tenspect-"));
        g_assert_cmpint(tsp_value_get(&finding->details, "nan")->integer, ==, 1);
        tsp_result_free(results[i]);
    }
    g_unlink(path);
}

static int
read_tail(const TspHost *host, void *tail, const TspEvent *event)
{
    return event->type == TSP_EVENT_TENSOR ? host->read(host, event->tensor, 1, 2, TSP_F64, tail)
                                           : 0;
}

static TspResult *
observe(const float *values, int count, double *tail)
{
    g_autofree char *path = write_npy(values, count);
    TspPipeline *pipeline = tsp_pipeline_from_text("analyses: []");
    g_assert_cmpint(tsp_pipeline_set_text(pipeline, "source.path", path, NULL), ==, 0);
    TspObserver observer = {.size = sizeof observer, .context = tail, .event = read_tail};
    TspResult *result = tsp_pipeline_run(pipeline, &observer);
    tsp_pipeline_free(pipeline);
    g_unlink(path);
    return result;
}

static void
test_observer_reads_values(void)
{
    double tail[2] = {0};
    TspResult *result = observe((const float[]){1, 2.5f, -4}, 3, tail);
    g_assert_cmpint(result->verdict, ==, TSP_VERDICT_CLEAN);
    g_assert_cmpfloat(tail[0], ==, 2.5);
    g_assert_cmpfloat(tail[1], ==, -4);
    tsp_result_free(result);
}

static void
test_read_past_the_end_fails(void)
{
    double tail[2] = {0};
    TspResult *result = observe((const float[]){1, 2}, 2, tail);
    g_assert_cmpint(result->verdict, ==, TSP_VERDICT_INCOMPLETE);
    g_assert_nonnull(strstr(result->error, "read() got a range"));
    tsp_result_free(result);
}

static void
test_errors_say_why(void)
{
    g_assert_null(tsp_pipeline_from_text("a: 1\na: 2"));
    g_assert_true(g_str_has_prefix(tsp_error(), "pipeline:2:1: duplicate key 'a'"));

    TspPipeline *pipeline = tsp_pipeline_from_text("");
    g_assert_cmpint(tsp_pipeline_set(pipeline, "a..b", "1", "my flag"), ==, -1);
    g_assert_true(g_str_has_prefix(tsp_error(), "my flag: "));
    tsp_pipeline_free(pipeline);
}

int
main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/library/shipped-pipeline-runs-twice", test_shipped_pipeline_runs_twice);
    g_test_add_func("/library/observer-reads-values", test_observer_reads_values);
    g_test_add_func("/library/read-past-the-end-fails", test_read_past_the_end_fails);
    g_test_add_func("/library/errors-say-why", test_errors_say_why);
    return g_test_run();
}
