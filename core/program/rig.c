#include "core/program/rig.h"

#include "core/error.h"
#include "core/program/launch.h"
#include "core/program/signature.h"
#include "core/program/tensors.h"
#include "core/value.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    GUARD_UNIT = 4096,
    SMALLEST_GUARD = 64 << 10,
    LARGEST_GUARD = 1 << 20
};

/* A reference is written to be plain, not fast. */
enum {
    REFERENCE_PATIENCE = 5
};

static uint64_t
guard_size(const Checks *checks, const ProgramTensor *tensor)
{
    uint64_t bytes = checks->guard_bytes != 0 ? (uint64_t)checks->guard_bytes
                                              : CLAMP(tensor->bytes, SMALLEST_GUARD, LARGEST_GUARD);
    return checks->guards ? bytes + -bytes % GUARD_UNIT : 0;
}

static gboolean
make_tensors(Rig *rig, Run *run, GError **error)
{
    const Program *program = rig->program;
    for (guint i = 0; i < program->tensors->len; i++) {
        ProgramTensor *tensor = program->tensors->pdata[i];
        run_progress(run, "making tensors", i, program->tensors->len);
        GBytes *values = tensors_initialize(tensor, run, error);
        if (values == NULL)
            return FALSE;
        g_ptr_array_add(rig->initial, values);
        tensor->guard = guard_size(&program->checks, tensor);

        Golden *golden = NULL;
        if (tensor->expect != NULL && !program->compile_only &&
            (golden = golden_load(program, tensor, run, error)) == NULL)
            return FALSE;
        g_ptr_array_add(rig->goldens, golden);
    }
    return TRUE;
}

/* One launch runs at a time, so the largest sets the size. */
static gboolean
share_memory(Rig *rig, GError **error)
{
    const GPtrArray *launches = rig->program->launches;
    rig->memory_size = GUARD_UNIT;
    for (guint i = 0; i < launches->len; i++) {
        uint64_t needed = launch_lay_out(launches->pdata[i]);
        rig->memory_size = MAX(rig->memory_size, needed);
    }

    int descriptor = rig->memory_descriptor = memfd_create("tenspect", MFD_CLOEXEC);
    void *memory = MAP_FAILED;
    if (descriptor >= 0 && ftruncate(descriptor, (off_t)rig->memory_size) == 0)
        memory = mmap(NULL, rig->memory_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED)
        return fail(error, "cannot share memory with a worker: %s", g_strerror(errno));
    rig->memory = memory;
    return TRUE;
}

static gboolean
start_worker(Rig *rig, Side side, Flow *flow, GError **error)
{
    const Backend *backend = &rig->program->sides[side];
    rig->workers[side] = worker_start(backend->plugin, flow, rig->memory_descriptor, error);
    if (rig->workers[side] != NULL && worker_open(rig->workers[side], &backend->options,
                                                  rig->program->node->origin.folder, error))
        return TRUE;
    if (rig->flow->sink_failed)
        return FALSE;
    g_prefix_error(error, "%s: ", backend->plugin->table.name);
    return node_blame(backend->node, error);
}

static gboolean
compile(Rig *rig, Side side, GError **error)
{
    const GPtrArray *launches = rig->program->launches;
    for (guint i = 0; i < launches->len; i++) {
        ProgramLaunch *launch = launches->pdata[i];
        g_auto(TspValue) kernel = {0};
        run_progress(rig->flow->run, "compiling", i, launches->len);
        if (!worker_compile(rig->workers[side], launch, side, &kernel, error)) {
            if (rig->flow->sink_failed)
                return FALSE;
            g_prefix_error(error, "launch '%s' on %s: %s", launch->name,
                           launch->sides[side].backend,
                           error_is_lost_worker(*error) ? "the compiler " : "");
            return node_blame(launch->node, error);
        }
        if (!signature_check(launch, side, &kernel, rig->program->checks.types, error))
            return FALSE;
    }
    return TRUE;
}

gboolean
rig_restart(Rig *rig, Side side, GError **error)
{
    g_clear_pointer(&rig->workers[side], worker_stop);
    return start_worker(rig, side, NULL, error) && compile(rig, side, error);
}

static void
mention_own_references(const Program *program, Run *run)
{
    const Backend *sides = program->sides;
    if (sides[SIDE_DEVICE].plugin != sides[SIDE_REFERENCE].plugin ||
        sides[SIDE_DEVICE].node->kind == NODE_MAP || sides[SIDE_REFERENCE].node->kind == NODE_MAP)
        return;
    for (guint i = 0; i < program->launches->len; i++) {
        const ProgramLaunch *launch = program->launches->pdata[i];
        const TspLaunch *device = &launch->sides[SIDE_DEVICE],
                        *reference = &launch->sides[SIDE_REFERENCE];
        if (!g_str_equal(device->file, reference->file) ||
            !g_str_equal(device->entry, reference->entry) ||
            !g_str_equal(device->options, reference->options))
            return;
    }
    run_notice(run, "the reference is the same code on the same backend, so it can only agree");
}

static void
mention_unfilled_inputs(const Program *program, Run *run)
{
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < program->launches->len; i++) {
        const ProgramLaunch *launch = program->launches->pdata[i];
        for (guint j = 0; j < launch->slots->len; j++) {
            const Slot *slot = launch_slot(launch, j);
            const ProgramTensor *tensor = slot->tensor;
            if (g_hash_table_add(used, (void *)tensor) && !slot->writes && tensor->file == NULL &&
                tensor->fill == FILL_NONE)
                run_notice(run, "'%s' reads '%s', which has no fill or file and so starts as zeros",
                           launch->name, tensor->name);
        }
    }
}

Rig *
rig_new(Program *program, Flow *flow, GError **error)
{
    g_autoptr(Rig) rig = g_new0(Rig, 1);
    rig->program = program;
    rig->initial = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    rig->goldens = g_ptr_array_new_with_free_func((GDestroyNotify)golden_free);
    rig->flow = flow;
    for (size_t i = 0; i < G_N_ELEMENTS(rig->lost_optional); i++)
        rig->lost_optional[i] = g_hash_table_new(NULL, NULL);
    rig->memory_descriptor = -1;
    flow->run->wanted |= program->compile_only ? TSP_WANT_COMPILE_ONLY : 0;
    if (!make_tensors(rig, flow->run, error) || !share_memory(rig, error))
        return NULL;

    gboolean has_reference =
        program->sides[SIDE_REFERENCE].plugin != NULL && !program->compile_only;
    gboolean use_reference = has_reference && (flow->run->wanted & TSP_WANT_REFERENCE);
    if (has_reference && !use_reference)
        run_notice(flow->run,
                   "the reference did not run, because no analysis uses it; add `compare`");
    if (!start_worker(rig, SIDE_DEVICE, flow, error) ||
        (use_reference && !start_worker(rig, SIDE_REFERENCE, flow, error)) ||
        !compile(rig, SIDE_DEVICE, error) ||
        (use_reference && !compile(rig, SIDE_REFERENCE, error)))
        return NULL;
    mention_own_references(program, flow->run);
    mention_unfilled_inputs(program, flow->run);
    return g_steal_pointer(&rig);
}

void
rig_free(Rig *rig)
{
    for (Side side = 0; side < SIDE_COUNT; side++)
        g_clear_pointer(&rig->workers[side], worker_stop);
    if (rig->memory != NULL)
        munmap(rig->memory, rig->memory_size);
    if (rig->memory_descriptor >= 0)
        close(rig->memory_descriptor);
    for (size_t i = 0; i < G_N_ELEMENTS(rig->lost_optional); i++)
        g_hash_table_unref(rig->lost_optional[i]);
    g_ptr_array_unref(rig->initial);
    g_ptr_array_unref(rig->goldens);
    g_free(rig);
}

Trial
rig_trial(const Rig *rig, Side side, const ProgramLaunch *launch, const GPtrArray *inputs)
{
    return (Trial){.checks = &rig->program->checks,
                   .worker = rig->workers[side],
                   .memory = rig->memory,
                   .launch = launch,
                   .timeout = launch->timeout * (side == SIDE_REFERENCE ? REFERENCE_PATIENCE : 1),
                   .inputs = inputs};
}
