#include "core/program/golden.h"

#include "core/program/tensors.h"
#include "lib/base/format.h"

static const ProgramLaunch *
find_last_writer(const Program *program, const ProgramTensor *tensor)
{
    for (guint i = program->launches->len; i-- > 0;) {
        const ProgramLaunch *launch = program->launches->pdata[i];
        for (guint j = 0; j < launch->slots->len; j++) {
            if (launch_slot(launch, j)->tensor == tensor && launch_slot(launch, j)->writes)
                return launch;
        }
    }
    return NULL;
}

static char *
shape_without_ones(const TspView *view)
{
    int64_t kept[TSP_MAX_DIMS];
    int count = 0;
    for (int32_t dim = 0; dim < view->ndim; dim++) {
        if (view->shape[dim] != 1)
            kept[count++] = view->shape[dim];
    }
    return format_index(kept, count);
}

static gboolean
check_shape(const Golden *golden, const ProgramTensor *tensor, GError **error)
{
    g_autofree char *found = shape_without_ones(&golden->tensor.view);
    g_autofree char *wanted = shape_without_ones(&tensor->view);
    return g_str_equal(found, wanted) ||
           node_fail(tensor->expect, error, "%s has the shape %s, and tensor '%s' has %s",
                     node_head(tensor->expect, "path")->text, found, tensor->name, wanted);
}

Golden *
golden_load(const Program *program, const ProgramTensor *tensor, Run *run, GError **error)
{
    Golden *golden = g_new0(Golden, 1);
    golden->tensor = (ProgramTensor){.name = tensor->name, .file = tensor->expect};
    golden->last_writer = find_last_writer(program, tensor);
    if (golden->last_writer == NULL)
        node_fail(tensor->expect, error, "tensor '%s' has 'expect', but no launch writes it",
                  tensor->name);
    else if ((golden->values = tensors_initialize(&golden->tensor, run, error)) != NULL &&
             check_shape(golden, tensor, error)) {
        golden->tensor.view.ndim = tensor->view.ndim;
        golden->tensor.view.shape = tensor->shape;
        return golden;
    }
    golden_free(golden);
    return NULL;
}

void
golden_free(Golden *golden)
{
    if (golden != NULL)
        g_clear_pointer(&golden->values, g_bytes_unref);
    g_free(golden);
}

int
golden_variant(void *context, TspVariant variant, TspView *view)
{
    Golden *golden = context;
    golden->was_consulted = TRUE;
    *view = tensors_view(&golden->tensor, golden->values);
    return variant == TSP_VARIANT_ISOLATED ? 0 : -1;
}

gboolean
golden_check_consulted(const Golden *golden, GError **error)
{
    return golden->was_consulted ||
           node_fail(golden->tensor.file, error,
                     "no analysis compared '%s' with 'expect'; it takes one that uses the "
                     "program's reference, such as {plugin: compare}",
                     golden->tensor.name);
}
