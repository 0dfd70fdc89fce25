/* capture off | small OPS | large | plain FILE: prints the seconds that one unit of the work takes.
 */
#include "lib/base/clock.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenspect/capture.h>
#include <unistd.h>

enum {
    CALLS_IN_OP = 4,
    OPS_IN_STEP = 1000,
    OPS_WHEN_OFF = 100000000,
    LARGE_ELEMENTS = 1 << 20,
    LARGE_TENSORS = 256
};

static void
small_ops(long count)
{
    static const char *const names[] = {"decoder/norm", "decoder/attention", "decoder/mlp", "head"};
    static const int64_t shape[] = {4, 4};
    float x[16], y[16];
    for (int i = 0; i < 16; i++)
        x[i] = y[i] = (float)i - 7.3F;
    for (long step = 0; step < count / OPS_IN_STEP; step++) {
        tsp_step(step);
        y[0] = (float)step;
        for (unsigned i = 0; i < OPS_IN_STEP; i++) {
            TspOp *op = tsp_op_begin(names[i % 4]);
            tsp_op_input(op, "x", &(TspView){x, TSP_F32, 2, shape});
            tsp_op_output(op, "y", &(TspView){y, TSP_F32, 2, shape});
            tsp_op_end(op);
        }
    }
}

/* With no `path` they are captured. */
static void
large_tensors(const char *path)
{
    static float x[LARGE_ELEMENTS];
    for (int i = 0; i < LARGE_ELEMENTS; i++)
        x[i] = (float)(i % 1021) - 500.3F;
    int file = path != NULL ? open(path, O_WRONLY | O_CREAT, 0666) : -1;
    for (int i = 0; i < LARGE_TENSORS; i++) {
        x[0] = (float)i;
        TspOp *op = tsp_op_begin("layer");
        tsp_op_output(op, "y", &(TspView){x, TSP_F32, 1, (int64_t[]){LARGE_ELEMENTS}});
        tsp_op_end(op);
        if (path != NULL && write(file, x, sizeof x) != sizeof x)
            abort();
    }
}

int
main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    tsp_capturing();
    int64_t begin = clock_nanoseconds();
    long units = 1;
    if (strcmp(argv[1], "off") == 0) {
        small_ops(OPS_WHEN_OFF);
        units = (long)OPS_WHEN_OFF * CALLS_IN_OP;
    } else if (strcmp(argv[1], "small") == 0 && argc > 2) {
        small_ops(units = strtol(argv[2], NULL, 10));
    } else {
        large_tensors(argv[2]);
    }
    tsp_finish();
    printf("%g\n", (double)(clock_nanoseconds() - begin) / 1e9 / (double)units);
    return 0;
}
