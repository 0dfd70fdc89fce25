#include "core/program/runner.h"

#include "core/error.h"
#include "core/program/checks.h"
#include "core/program/reference.h"
#include "core/program/tensors.h"
#include "core/value.h"

#define REPORTER "program"

typedef struct {
    Rig *rig;
    Flow *flow;
    GPtrArray *values[SIDE_COUNT]; /* GBytes, for each tensor: each side's own chain. */
    uint64_t *versions;
    int64_t step;
    gboolean warming_up;
    gboolean halted;
} Runner;

static GPtrArray *
gather_inputs(const GPtrArray *values, const ProgramLaunch *launch)
{
    GPtrArray *inputs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (guint i = 0; i < launch->slots->len; i++)
        g_ptr_array_add(inputs, g_bytes_ref(values->pdata[launch_slot(launch, i)->tensor->number]));
    return inputs;
}

/* A change to an input is a fault of its own, and is not passed on to later launches. */
static void
store_outputs(GPtrArray *values, const ProgramLaunch *launch, const Outcome *outcome)
{
    for (guint i = 0; i < launch->slots->len; i++) {
        const Slot *slot = launch_slot(launch, i);
        if (!slot->writes)
            continue;
        g_bytes_unref(values->pdata[slot->tensor->number]);
        values->pdata[slot->tensor->number] = g_bytes_ref(outcome->values->pdata[i]);
    }
}

static void *
share(const void *values, G_GNUC_UNUSED void *unused)
{
    return g_bytes_ref((GBytes *)values);
}

static void
restore_values(Runner *runner)
{
    for (Side side = 0; side < SIDE_COUNT; side++) {
        g_clear_pointer(&runner->values[side], g_ptr_array_unref);
        runner->values[side] = g_ptr_array_copy(runner->rig->initial, share, NULL);
    }
}

static TspOp *
begin_op(const Runner *runner, const ProgramLaunch *launch, GError **error)
{
    const TspLaunch *own = &launch->sides[SIDE_DEVICE];
    TspOp op = {.name = launch->name,
                .type = own->entry,
                .step = runner->step,
                .file = launch->node->origin.label,
                .line = launch->node->line,
                .launch = own};
    return flow_op_begin(runner->flow, &op, error);
}

static gboolean
report(const Runner *runner, const TspOp *op, Side side, Fault *fault, GError **error)
{
    g_autofree char *message =
        g_strconcat(side == SIDE_REFERENCE ? "the reference " : "", fault->message, NULL);
    value_add(&fault->details,
              (TspValue)TSP_TEXT("side", side == SIDE_REFERENCE ? "reference" : "device"));
    TspFinding finding = {
        .kind = fault->kind, .message = message, .op = op, .details = fault->details};

    int64_t index[TSP_MAX_DIMS];
    finding.tensor = fault->tensor != NULL ? fault->tensor->name : NULL;
    if (fault->tensor != NULL && fault->position >= 0) {
        tsp_view_index(&fault->tensor->view, fault->position, index);
        finding.index = index;
        finding.index_ndim = fault->tensor->view.ndim;
    }
    return flow_report(runner->flow, REPORTER, &finding, error) != 0;
}

/* A lost worker becomes a finding. Any other `problem` is an error. */
static gboolean
halt(Runner *runner, const ProgramLaunch *launch, const TspOp *op, Side side, const GError *problem,
     GError **error)
{
    g_assert(problem != NULL);
    runner->halted = TRUE;
    const char *backend = launch->sides[side].backend;
    if (problem->code != ERROR_CRASHED && problem->code != ERROR_TIMED_OUT)
        return node_fail(launch->node, error, "launch '%s' on %s: %s", launch->name, backend,
                         problem->message);

    gboolean timed_out = problem->code == ERROR_TIMED_OUT;
    g_autofree char *message = g_strdup_printf(
        "%s'%s' %s on %s%s\nthe program stopped here%s", side == SIDE_DEVICE ? "launch " : "for ",
        launch->name, problem->message, backend, runner->warming_up ? ", during warm-up" : "",
        timed_out ? "; if the kernel is only slow, raise 'timeout'" : "");
    Fault fault = {timed_out ? "timeout" : "crash", .message = message,
                   .details = {.type = TSP_VALUE_MAP}};
    value_add(&fault.details, (TspValue)TSP_TEXT("backend", backend));
    gboolean reported = report(runner, op, side, &fault, error);
    value_clear(&fault.details);
    return reported;
}

typedef struct {
    Reference *reference;
    guint slot;
} VariantSource;

static int
give_variant(void *context, TspVariant variant, TspView *view)
{
    const VariantSource *source = context;
    GBytes *values = reference_variant(source->reference, source->slot, variant);
    if (values == NULL)
        return -1;
    *view = tensors_view(launch_slot(source->reference->launch, source->slot)->tensor, values);
    return 0;
}

/* The inputs without a `reference`, and the outputs with one. */
static gboolean
emit_tensors(Runner *runner, const ProgramLaunch *launch, const TspOp *op, Reference *reference,
             GError **error)
{
    int32_t emitted = 0;
    for (guint i = 0; i < launch->slots->len; i++) {
        const Slot *slot = launch_slot(launch, i);
        if (reference != NULL ? !slot->writes : !slot->reads)
            continue;
        guint number = slot->tensor->number;
        runner->versions[number] += reference != NULL;
        VariantSource source = {reference, i};
        TspTensor tensor = {
            .name = slot->tensor->name,
            .op = op,
            .direction = reference != NULL ? TSP_OUTPUT : TSP_INPUT,
            .slot = emitted++,
            .view = tensors_view(slot->tensor, runner->values[SIDE_DEVICE]->pdata[number]),
            .device = op->launch->backend,
            .memory_id = number + 1,
            .version = runner->versions[number],
            .variant = reference != NULL ? give_variant : NULL,
            .variant_context = &source,
        };
        if (!flow_emit(runner->flow, &(TspEvent){TSP_EVENT_TENSOR, .tensor = &tensor}, error))
            return FALSE;
    }
    return TRUE;
}

/* Where both sides have a fault, its cause is in the arguments, and once is enough. */
static gboolean
has_twin(const GPtrArray *faults, const Fault *fault)
{
    for (guint i = 0; i < faults->len; i++) {
        const Fault *other = faults->pdata[i];
        if (other->tensor == fault->tensor && g_str_equal(other->kind, fault->kind))
            return TRUE;
    }
    return FALSE;
}

static gboolean
report_faults(const Runner *runner, const TspOp *op, const GPtrArray *device,
              const GPtrArray *reference, GError **error)
{
    for (guint i = 0; i < device->len; i++) {
        if (!report(runner, op, SIDE_DEVICE, device->pdata[i], error))
            return FALSE;
    }
    for (guint i = 0; i < reference->len; i++) {
        if (!has_twin(device, reference->pdata[i]) &&
            !report(runner, op, SIDE_REFERENCE, reference->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

static gboolean
observe(Runner *runner, const ProgramLaunch *launch, TspOp *op, GError **error)
{
    g_autoptr(GPtrArray) inputs = gather_inputs(runner->values[SIDE_DEVICE], launch);
    g_autoptr(GPtrArray) chain = gather_inputs(runner->values[SIDE_REFERENCE], launch);
    g_autoptr(GPtrArray) faults = g_ptr_array_new_with_free_func((GDestroyNotify)fault_free);
    g_autoptr(GPtrArray) reference_faults =
        g_ptr_array_new_with_free_func((GDestroyNotify)fault_free);
    g_autoptr(GError) problem = NULL;
    g_auto(Reference) reference = {runner->rig, launch, inputs, .draws = op->id << 8};

    Trial trial = rig_trial(runner->rig, SIDE_DEVICE, launch, inputs);
    g_autoptr(Outcome) outcome = checks_run(&trial, runner->step == 0, faults, &problem);
    if (outcome != NULL && checks_repeat(&trial, outcome, launch->repeat, faults, &problem) &&
        runner->rig->workers[SIDE_REFERENCE] != NULL)
        reference_run(&reference, chain, reference_faults, &reference.error);
    if (!report_faults(runner, op, faults, reference_faults, error))
        return FALSE;
    if (outcome == NULL || problem != NULL)
        return halt(runner, launch, op, SIDE_DEVICE, problem, error);

    op->host_begin = outcome->times.host_begin;
    op->host_end = outcome->times.host_end;
    op->device_begin = outcome->times.device_begin;
    op->device_end = outcome->times.device_end;
    store_outputs(runner->values[SIDE_DEVICE], launch, outcome);
    store_outputs(runner->values[SIDE_REFERENCE], launch,
                  reference.accumulated != NULL ? reference.accumulated
                  : reference.isolated != NULL  ? reference.isolated
                                                : outcome);
    return emit_tensors(runner, launch, op, &reference, error) &&
           (reference.error == NULL ||
            halt(runner, launch, op, SIDE_REFERENCE, reference.error, error));
}

static gboolean
run_observed(Runner *runner, const ProgramLaunch *launch, GError **error)
{
    TspOp *op = begin_op(runner, launch, error);
    return op != NULL && emit_tensors(runner, launch, op, NULL, error) &&
           observe(runner, launch, op, error) && flow_op_end(runner->flow, op, error);
}

static gboolean
run_unobserved(Runner *runner, const ProgramLaunch *launch, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(GPtrArray) inputs = gather_inputs(runner->values[SIDE_DEVICE], launch);
    Trial trial = rig_trial(runner->rig, SIDE_DEVICE, launch, inputs);
    g_autoptr(Outcome) outcome = trial_run(&trial, (Variation){0}, &problem);
    if (outcome != NULL) {
        store_outputs(runner->values[SIDE_DEVICE], launch, outcome);
        return TRUE;
    }
    TspOp *op = begin_op(runner, launch, error);
    return op != NULL && halt(runner, launch, op, SIDE_DEVICE, problem, error) &&
           flow_op_end(runner->flow, op, error);
}

static gboolean
run_steps(Runner *runner, int64_t steps, GError **error)
{
    const GPtrArray *launches = runner->rig->program->launches;
    restore_values(runner);
    for (int64_t step = 0; step < steps && !runner->halted; step++) {
        runner->step = runner->warming_up ? 0 : step;
        for (guint i = 0; i < launches->len && !runner->halted; i++) {
            const ProgramLaunch *launch = launches->pdata[i];
            run_progress(runner->flow->run, launch->name, step * launches->len + i,
                         steps * launches->len);
            if (!(runner->warming_up ? run_unobserved : run_observed)(runner, launch, error))
                return FALSE;
        }
    }
    return TRUE;
}

gboolean
program_run(Program *program, Flow *flow, GError **error)
{
    g_autoptr(Rig) rig = rig_new(program, flow, error);
    if (rig == NULL)
        return FALSE;
    g_autofree uint64_t *versions = g_new0(uint64_t, program->tensors->len);
    Runner runner = {.rig = rig, .flow = flow, .versions = versions, .warming_up = TRUE};

    gboolean ran = run_steps(&runner, program->warmup, error);
    runner.warming_up = FALSE;
    ran = ran && run_steps(&runner, program->steps, error);
    for (Side side = 0; side < SIDE_COUNT; side++)
        g_ptr_array_unref(runner.values[side]);
    return ran;
}
