/* Plays the ops and tensors of a script through capture, as a running program would report them. */
#include "source-script.c" /* NOLINT: its functions are static, as a plugin's are */

#include <tenspect/capture.h>
#include <tenspect/tenspect.h>

static TspOp *
play_begin(const TspHost *host, const TspOp *op)
{
    (void)host;
    tsp_step(op->step);
    return tsp_op_begin_with(op);
}

static int
play_end(const TspHost *host, TspOp *op)
{
    (void)host;
    tsp_op_end(op);
    return 0;
}

static int
play_emit(const TspHost *host, const TspEvent *event)
{
    (void)host;
    if (event->type != TSP_EVENT_TENSOR)
        abort();
    tsp_op_tensor((TspOp *)event->tensor->op, event->tensor);
    return 0;
}

static int
play_fail(const TspHost *host, const char *format, ...)
{
    (void)host;
    fprintf(stderr, "%s\n", format);
    return -1;
}

int
main(int argc, char **argv)
{
    static Script script;
    static TspHost host;
    host = (TspHost){.fail = play_fail,
                     .op_begin = play_begin,
                     .op_end = play_end,
                     .emit = play_emit,
                     .dtype_named = tsp_dtype_named};
    return argc != 2 || next(&host, &script, &(TspRequest){.path = argv[1]}) != 0;
}
