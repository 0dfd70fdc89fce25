#include "core/flow/tensor.h"

#include "core/error.h"
#include "core/flow/storage.h"
#include "core/value.h"

#include <errno.h>

/* Whether every element lies inside the storage, with no overflow on the way. */
static gboolean
fits_storage(const TspTensor *tensor, int64_t count, int64_t element_size)
{
    const TspView *view = &tensor->view;
    int64_t lowest = 0, highest = view->strides == NULL ? count - 1 : 0;
    for (int32_t dim = 0; view->strides != NULL && dim < view->ndim; dim++) {
        int64_t reach = 0;
        int64_t *end = view->strides[dim] < 0 ? &lowest : &highest;
        if (__builtin_mul_overflow(view->shape[dim] - 1, view->strides[dim], &reach) ||
            __builtin_add_overflow(*end, reach, end))
            return FALSE;
    }
    uint64_t size = tensor->storage->size;
    return tensor->offset <= size && 0 - (uint64_t)lowest <= tensor->offset / element_size &&
           (uint64_t)highest < (size - tensor->offset) / element_size;
}

gboolean
tensor_validate(const TspTensor *tensor, GError **error)
{
    const TspView *view = &tensor->view;
    const TspDtypeInfo *info = dtype_info(view->dtype);
    if (tensor->name == NULL || info == NULL || (view->ndim > 0 && view->shape == NULL))
        return fail(error, "a tensor needs a name, a known dtype and a shape");
    if (view->ndim < 0 || view->ndim > TSP_MAX_DIMS)
        return fail(error, "tensor '%s' has %d dimensions, and the limit is %d", tensor->name,
                    view->ndim, TSP_MAX_DIMS);

    int64_t bytes = MAX(info->size, 1);
    for (int32_t dim = 0; dim < view->ndim; dim++) {
        if (view->shape[dim] < 0 || __builtin_mul_overflow(bytes, MAX(view->shape[dim], 1), &bytes))
            return fail(error, "tensor '%s' has a negative or impossibly large shape",
                        tensor->name);
    }
    int64_t count = (int64_t)tsp_view_count(view);
    if (view->data == NULL && tensor->storage != NULL && count > 0 && info->size > 0 &&
        !fits_storage(tensor, count, info->size))
        return fail(error, "tensor '%s' reaches outside its %" G_GUINT64_FORMAT " bytes of data",
                    tensor->name, tensor->storage->size);
    return value_is_map(&tensor->attributes) ||
           fail(error, "the attributes of '%s' must be " VALUE_A_MAP, tensor->name);
}

gboolean
tensor_init(Tensor *tensor, Run *run, const TspTensor *original, GError **error)
{
    *tensor = (Tensor){.public = *original, .run = run};
    tensor->public.self = &tensor->public;
    if (!tensor_validate(original, error))
        return FALSE;
    if (original->summary == NULL)
        return TRUE;
    TspSummary *summary = &tensor->summary;
    *summary = *original->summary;
    summary->count = summary->count ?: tsp_view_count(&original->view);
    return (((summary->parts & TSP_SUMMARY_SKETCH) == 0 || summary->sketch != NULL) &&
            ((summary->parts & TSP_SUMMARY_HISTOGRAM) == 0 || summary->histogram != NULL)) ||
           fail(error, "the summary of '%s' lacks a part that it names", original->name);
}

gboolean
tensor_is_ours(const TspHost *host, const TspTensor *tensor, const char *function)
{
    if (tensor != NULL && tensor->self == tensor)
        return TRUE;
    host->fail(host, "%s() needs a tensor that the core gave, not %s", function,
               tensor == NULL ? "NULL" : "a copy or one of your own");
    return FALSE;
}

static void
drop_variant(Tensor **variant)
{
    if (*variant != NULL)
        tensor_clear(*variant);
    g_clear_pointer(variant, g_free);
}

void
tensor_clear(Tensor *tensor)
{
    if (tensor->sketch == NULL && tensor->histogram == NULL && tensor->public.variant == NULL)
        return;
    g_free(tensor->sketch);
    g_free(tensor->histogram);
    for (size_t i = 0; i < G_N_ELEMENTS(tensor->variants); i++)
        drop_variant(&tensor->variants[i]);
}

void
tensor_skip(const TspHost *host, const TspTensor *tensor)
{
    if (!tensor_is_ours(host, tensor, "skip"))
        return;
    Tensor *self = (Tensor *)tensor;
    if (self->tally == TALLY_CHECKED && self->run->checked > 0)
        self->run->checked--;
    if (self->tally != TALLY_UNCHECKED)
        self->run->unchecked++;
    self->tally = TALLY_UNCHECKED;
}

static void
report_unreadable(const TspHost *host, Tensor *tensor, int code)
{
    tensor_skip(host, &tensor->public);
    tensor->unreadable = TRUE;
    const TspStorage *storage = tensor->public.storage;
    g_autofree char *message = g_strdup_printf(
        "%s: %s", storage != NULL && storage->path != NULL ? storage->path : tensor->public.name,
        code == ENODATA   ? "the data ends early"
        : code == EBADMSG ? "the data is damaged"
                          : g_strerror(code));
    host->report(host, &(TspFinding){.kind = "unreadable",
                                     .severity = TSP_WARNING,
                                     .message = message,
                                     .op = tensor->public.op,
                                     .tensor = tensor->public.name});
}

gboolean
tensor_is_stored(const TspTensor *tensor)
{
    return tensor->view.data == NULL && tensor->storage != NULL;
}

gboolean
tensor_is_readable(const Tensor *tensor)
{
    const TspView *view = &tensor->public.view;
    return view->dtype != TSP_OPAQUE && !tensor->unreadable &&
           (view->data != NULL || tensor_is_stored(&tensor->public) || tsp_view_count(view) == 0);
}

static gboolean
values_begin(const TspHost *host, Tensor *tensor, Values *values)
{
    if (!tensor_is_readable(tensor)) {
        tensor_skip(host, &tensor->public);
        return FALSE;
    }
    *values = (Values){.view = tensor->public.view, .offset = tensor->public.offset};
    int code =
        tensor_is_stored(&tensor->public) ? storage_begin(tensor->public.storage, values) : 0;
    if (code != 0)
        report_unreadable(host, tensor, code);
    return code == 0;
}

/* `code` is how the scan ended. */
static gboolean
values_end(const TspHost *host, Tensor *tensor, int code)
{
    if (tensor_is_stored(&tensor->public))
        storage_end(tensor->public.storage);
    if (code != 0)
        report_unreadable(host, tensor, code);
    return code == 0;
}

static void
show_progress(void *context, uint64_t done, uint64_t total)
{
    const Tensor *tensor = context;
    run_progress(tensor->run, tensor->public.name, done, total);
}

static ScanSettings
scan_settings(Tensor *tensor)
{
    return (ScanSettings){
        .jobs = tensor->run->observer.jobs, .progress = show_progress, .progress_context = tensor};
}

const TspSummary *
tensor_summary(const TspHost *host, const TspTensor *tensor, uint32_t parts)
{
    if (!tensor_is_ours(host, tensor, "summary"))
        return NULL;
    Tensor *self = (Tensor *)tensor;
    if ((tensor->flags & TSP_TENSOR_NO_SKETCH) && tensor->view.data != NULL)
        parts &= ~TSP_SUMMARY_SKETCH;
    if (self->summary.parts != 0 && (self->summary.parts & parts) == parts)
        return &self->summary;

    Values values;
    if (!values_begin(host, self, &values))
        return NULL;
    parts |= self->summary.parts;
    if ((parts & TSP_SUMMARY_SKETCH) && self->sketch == NULL)
        self->sketch = g_new0(TspSketch, 1);
    if ((parts & TSP_SUMMARY_HISTOGRAM) && self->histogram == NULL)
        self->histogram = g_new0(TspHistogram, 1);

    ScanSettings settings = scan_settings(self);
    TspSummary summary;
    int code = values_summarize(&values, &settings, &summary, self->sketch, self->histogram);
    if (!values_end(host, self, code))
        return NULL;
    self->summary = summary;
    return &self->summary;
}

int
tensor_read(const TspHost *host, const TspTensor *tensor, uint64_t first, uint64_t count,
            TspDtype dtype, void *out)
{
    if (!tensor_is_ours(host, tensor, "read"))
        return -1;
    uint64_t total = tsp_view_count(&tensor->view);
    if (first > total || count > total - first ||
        (dtype != tensor->view.dtype && dtype != TSP_F64 && dtype != TSP_C128))
        return host->fail(host, "read() got a range or a dtype that '%s' lacks", tensor->name);

    Values values;
    if (!values_begin(host, (Tensor *)tensor, &values))
        return -1;
    run_progress(((Tensor *)tensor)->run, tensor->name, first, total);
    int code = values_read(&values, first, count, dtype, out);
    return values_end(host, (Tensor *)tensor, code) ? 0 : -1;
}

int
tensor_scan(const TspHost *host, const TspTensor *tensor, TspDtype dtype, TspPieceFn visit,
            void *context)
{
    if (!tensor_is_ours(host, tensor, "scan"))
        return -1;
    Tensor *self = (Tensor *)tensor;
    if (dtype != tensor->view.dtype && dtype != TSP_F64 &&
        (dtype != TSP_F32 || dtype_info(tensor->view.dtype)->size > 2))
        return host->fail(host, "scan() got a dtype that '%s' cannot be read as", tensor->name);

    Values values;
    if (!values_begin(host, self, &values))
        return -1;
    TspSummary *summary = self->summary.parts == 0 ? &self->summary : NULL;
    int code = values_visit(&values, dtype, visit, context, summary);
    return values_end(host, self, code) ? 0 : -1;
}

int
tensor_compare(const TspHost *host, const TspTensor *reference, const TspTensor *actual,
               const TspTolerance *tolerance, TspComparison *comparison)
{
    if (!tensor_is_ours(host, reference, "compare") || !tensor_is_ours(host, actual, "compare"))
        return -1;
    if (tsp_view_count(&reference->view) != tsp_view_count(&actual->view))
        return host->fail(host, "compare() got '%s' and '%s', which differ in size",
                          reference->name, actual->name);

    Values reference_values, actual_values;
    if (!values_begin(host, (Tensor *)reference, &reference_values)) {
        tensor_skip(host, actual);
        return -1;
    }
    if (!values_begin(host, (Tensor *)actual, &actual_values)) {
        values_end(host, (Tensor *)reference, 0);
        return -1;
    }
    ScanSettings settings = scan_settings((Tensor *)actual);
    int code = values_compare(&reference_values, &actual_values, tolerance, &settings, comparison);

    /* The comparison does not say which side it could not read, so try the reference alone. */
    TspSummary unused;
    int reference_code =
        code != 0 ? values_summarize(&reference_values, NULL, &unused, NULL, NULL) : 0;
    values_end(host, (Tensor *)reference, reference_code);
    values_end(host, (Tensor *)actual, reference_code != 0 ? 0 : code);
    if (code != 0)
        tensor_skip(host, actual);
    return code == 0 ? 0 : -1;
}

const TspTensor *
tensor_variant(const TspHost *host, const TspTensor *tensor, TspVariant variant)
{
    if (!tensor_is_ours(host, tensor, "variant"))
        return NULL;
    Tensor *self = (Tensor *)tensor;
    if (tensor->variant == NULL || variant < 1 || variant > G_N_ELEMENTS(self->variants))
        return NULL;
    Tensor **slot = &self->variants[variant - 1];
    if (*slot != NULL && variant != TSP_VARIANT_NUDGED)
        return &(*slot)->public;

    drop_variant(slot);
    TspTensor other = {.name = tensor->name, .op = tensor->op, .slot = tensor->slot};
    if (tensor->variant(tensor->variant_context, variant, &other.view) != 0)
        return NULL;
    *slot = g_new(Tensor, 1);
    if (!tensor_init(*slot, self->run, &other, NULL))
        drop_variant(slot);
    return (const TspTensor *)*slot;
}
