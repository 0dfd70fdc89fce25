/*
 * A program that was written against this release. It is never changed.
 *
 *     program report     reports its ops, for `tenspect record`
 *     program inside     checks the same ops in its own process
 *     program open RUN   reads what `report` left
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenspect/capture.h>
#include <tenspect/tenspect.h>

enum {
    WIDTH = 100
};

static void
report_step(int step)
{
    static const int64_t shape[] = {2, WIDTH / 2}, transposed[] = {WIDTH / 2, 2},
                         strides[] = {1, WIDTH / 2};
    static float x[WIDTH], y[WIDTH];
    const char *rank = getenv("TENSPECT_RANK");
    for (int i = 0; i < WIDTH; i++) {
        x[i] = (float)(step == 1 && i == 53 && (rank == NULL || *rank == '0') ? -4 : i * i);
        y[i] = sqrtf(x[i]);
    }
    const TspValue attributes[] = {TSP_INT("layer", 3), TSP_TEXT("mode", "größe")};
    TspOp *block = tsp_op_begin_with(
        &(TspOp){.name = "block", .type = "Block", .attributes = TSP_MAP(NULL, attributes, 2)});
    tsp_memory_allocate("gpu0", (const void *)4096, sizeof y);

    TspOp *op = tsp_op_begin("block/root");
    tsp_op_attribute(op, &(TspValue)TSP_REAL("epsilon", 0.5));
    tsp_op_input(op, "x", &(TspView){.data = x, .dtype = TSP_F32, .ndim = 2, .shape = shape});
    tsp_op_output(op, "y", &(TspView){.data = y, .dtype = TSP_F32, .ndim = 2, .shape = shape});
    tsp_op_end(op);

    op = tsp_op_begin_with(&(TspOp){.name = "block/sum", .group = "all"});
    tsp_op_tensor(op, &(TspTensor){.name = "w",
                                   .direction = TSP_INPUT,
                                   .view = {x, TSP_F32, 2, transposed, strides},
                                   .device = "gpu0",
                                   .flags = TSP_TENSOR_PARAMETER});
    tsp_op_output(op, "step", &(TspView){.data = &step, .dtype = TSP_I32});
    tsp_op_end(op);

    tsp_memory_release("gpu0", (const void *)4096);
    tsp_memory(&(TspMemory){.device = "gpu0", .kind = "global", .allocated = 400, .reserved = 512});
    tsp_op_end(block);
}

static void
report(void)
{
    tsp_emit(&(TspEvent){.type = TSP_EVENT_DEVICE, .device = &(TspDevice){.name = "gpu0"}});
    tsp_notice("the sums are not real");
    tsp_step(0);
    report_step(0);
    tsp_next_step();
    report_step(1);
}

static int
print_root(const TspResult *result)
{
    if (result == NULL || result->error != NULL || result->finding_count == 0)
        return printf("no finding: %s\n", result != NULL ? result->error : tsp_error()) > 0;
    const TspFinding *root = result->findings[0];
    printf("%s in %s, step %d, at [%d, %d]\n", root->kind, root->op->name, (int)root->op->step,
           (int)root->index[0], (int)root->index[1]);
    return 0;
}

static int
check_inside(void)
{
    TspPipeline *pipeline = tsp_pipeline_from_text("analyses: [origin]");
    if (tsp_capture_start(pipeline) == 0 && tsp_capturing())
        report();
    TspResult *result = tsp_capture_stop();
    int status = print_root(result);
    tsp_result_free(result);
    tsp_pipeline_free(pipeline);
    return status;
}

static int
count_tensor(const TspHost *host, void *count, const TspEvent *event)
{
    if (event->type == TSP_EVENT_TENSOR &&
        host->summary(host, event->tensor, TSP_SUMMARY_RANGE) != NULL)
        ++*(int *)count;
    return 0;
}

static int
open_run(const char *path)
{
    int count = 0;
    TspPipeline *pipeline = tsp_pipeline_shipped("check");
    tsp_pipeline_set_text(pipeline, "source", path, NULL);
    TspResult *result = tsp_pipeline_run(
        pipeline,
        &(TspObserver){.size = sizeof(TspObserver), .context = &count, .event = count_tensor});
    int status = print_root(result);
    tsp_result_free(result);
    tsp_pipeline_free(pipeline);

    TspContents *run = tsp_open(path);
    const TspTensor *y = run != NULL ? tsp_latest(run, "y") : NULL;
    const TspSummary *summary = y != NULL ? tsp_summary(run, y, TSP_SUMMARY_BASIC) : NULL;
    double value = 0;
    if (summary != NULL && tsp_read(run, y, 7, 1, TSP_F64, &value) == 0)
        printf("%d tensors; y is %s, up to %g, with %g at 7\n", count,
               tsp_dtype(y->view.dtype)->name, summary->max, value);
    tsp_close(run);
    return status;
}

int
main(int count, char **arguments)
{
    if (count > 2)
        return open_run(arguments[2]);
    if (count > 1 && strcmp(arguments[1], "inside") == 0)
        return check_inside();
    report();
    return 0;
}
