/* A little training loop: the weights change last in step 2, and the loss leaps in step 3. */
#include <stdio.h>
#include <tenspect/capture.h>

enum {
    COUNT = 1000,
    STEPS = 5
};

int
main(void)
{
    static float weights[2][COUNT];
    const int64_t shape[] = {COUNT / 2}, every_other[] = {2};
    for (int step = 0; step < STEPS; step++) {
        tsp_step(step);
        for (int layer = 0; layer < 2; layer++) {
            TspOp *op = tsp_op_begin(layer == 0 ? "net/first" : "net/second");
            for (int i = 0; i < COUNT; i++)
                weights[layer][i] += step <= 2 ? 1 : i % 2;
            tsp_op_output(op, "weight", &(TspView){weights[layer], TSP_F32, 1, shape, every_other});
            tsp_op_end(op);
        }
        float input = (float)step, loss = step == 3 ? 500 : 1;
        TspOp *op = tsp_op_begin("loss");
        tsp_op_input(op, "x", &(TspView){&input, TSP_F32});
        tsp_op_output(op, "loss", &(TspView){&loss, TSP_F32});
        tsp_op_end(op);
        printf("%d", step);
        fflush(stdout);
    }
    return 0;
}
