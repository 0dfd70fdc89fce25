/* Reads files that hold nothing but elements, as a C harness or an API tracer dumps them. */
#include "lib/base/format.h"
#include "lib/files/file-source.h"

#include <inttypes.h>

enum {
    INFERRED = -1
};

static TspProbe
raw_probe(const TspRequest *request)
{
    return request_has_extension(
               request,
               ".bin|.raw|.f16|.bf16|.f32|.f64|.fp16|.fp32|.fp64|.float16|.float32|.float64")
               ? TSP_PROBE_MAYBE
               : TSP_PROBE_NO;
}

/* Takes a YAML list, and "2,3", "2x3", "[2, 3]" or "(2, 3)". Returns how many sizes, or -1. */
static int32_t
parse_shape(const TspHost *host, const TspValue *option, int64_t *shape)
{
    int32_t ndim = 0, inferred = 0;
    for (size_t i = 0; i < option->count; i++) {
        g_auto(GStrv) words = g_strsplit_set(option->items[i].text, "[](),xX* ", -1);
        for (char **word = words; *word != NULL; word++) {
            if (**word == '\0')
                continue;
            if (ndim == TSP_MAX_DIMS)
                return host->fail_at(host, option, "a shape may have at most %d dimensions",
                                     TSP_MAX_DIMS);
            if (!g_ascii_string_to_signed(*word, 10, INFERRED, G_MAXINT64, &shape[ndim], NULL) ||
                (inferred += shape[ndim++] == INFERRED) > 1)
                return host->fail_at(host, option,
                                     "a shape is sizes such as 2,3,4, of which one may be -1; "
                                     "'%s' does not fit in",
                                     *word);
        }
    }
    return ndim;
}

/* Fills in the size that is -1, and fails unless the shape accounts for exactly `size` bytes. */
static int
fit_shape(const TspHost *host, const TspDtypeInfo *type, uint64_t size, int32_t ndim,
          int64_t *shape)
{
    /* A plain element counts as a block of one. No block spans two rows. */
    int64_t block_length = MAX(type->block_length, 1), row = ndim > 0 ? shape[ndim - 1] : 1;
    if (row != INFERRED && row % block_length != 0)
        return host->fail(host,
                          "%s has blocks of %" PRId64 " elements, so the last size in --shape must "
                          "be a multiple of that, not %" PRId64,
                          type->name, block_length, row);

    uint64_t bytes = type->size ?: type->block_bytes;
    int32_t inferred = -1;
    for (int32_t dim = 0; dim < ndim; dim++) {
        if (shape[dim] == INFERRED)
            inferred = dim;
        else if (__builtin_mul_overflow(bytes, shape[dim] / (dim == ndim - 1 ? block_length : 1),
                                        &bytes))
            return host->fail(host, "the shape is impossibly large");
    }
    if (inferred >= 0 && bytes > 0 && size % bytes == 0) {
        shape[inferred] = (int64_t)(size / bytes * (inferred == ndim - 1 ? block_length : 1));
        return 0;
    }
    if (inferred < 0 && bytes == size)
        return 0;
    g_autofree char *text = format_index(shape, ndim);
    g_autofree char *blocks = g_strdup_printf(", in blocks of %u elements and %u bytes,",
                                              type->block_length, type->block_bytes);
    return host->fail(host, "it has %s, but %s %s%s needs %s%" PRIu64 "; check --dtype and --shape",
                      format_count(size, "byte").text, type->name, text,
                      block_length > 1 ? blocks : "", inferred >= 0 ? "a multiple of " : "", bytes);
}

static int
raw_next(const TspHost *host, G_GNUC_UNUSED void *state, const TspRequest *request)
{
    const TspDtypeInfo *type = host->dtype(host->option(host, "dtype")->integer);
    const TspValue *given = host->option(host, "shape");
    gboolean is_typed = type->dtype != TSP_OPAQUE, is_shaped = given->type != TSP_VALUE_NONE;
    if (request->size == 0 && !is_shaped)
        return host->fail(host, "the file is empty");
    if (!is_typed && is_shaped)
        return host->fail(host, "a raw file with a --shape needs a --dtype too");
    if (!is_typed && !(host->wanted(host) & TSP_WANT_UNTYPED))
        return host->fail(host, "raw bytes do not say what they hold; give --dtype and --shape (in "
                                "a pipeline, dtype: and shape:)");

    int64_t shape[TSP_MAX_DIMS] = {is_typed ? INFERRED : (int64_t)request->size};
    int32_t ndim = is_shaped ? parse_shape(host, given, shape) : 1;
    if (ndim < 0 || (is_typed && fit_shape(host, type, request->size, ndim, shape) < 0))
        return -1;

    gboolean is_big = g_strcmp0(host->option(host, "byte_order")->text, "big") == 0;
    TspTensor tensor = {
        .name = request->name,
        .view = {.dtype = type->dtype,
                 .ndim = ndim,
                 .shape = shape,
                 .flags = is_big != (G_BYTE_ORDER == G_BIG_ENDIAN) ? TSP_VIEW_SWAPPED : 0},
        .storage = host->storage_open(host, request->path),
        .original_dtype = is_typed ? NULL : "raw bytes",
        .flags = is_shaped ? 0 : TSP_TENSOR_SHAPELESS};
    if (tensor.storage == NULL)
        return -1;
    int status = host->emit(host, &(TspEvent){.type = TSP_EVENT_TENSOR, .tensor = &tensor});
    host->storage_release(tensor.storage);
    return status;
}

static const TspOption options[] = {
    {"dtype", TSP_OPTION_DTYPE, .flags = TSP_OPTION_BLOCKS,
     .help = "the type of the elements, or of their blocks"},
    {"shape", .flags = TSP_OPTION_LIST,
     .help = "their shape, in row-major order; one size may be -1"},
    {"byte_order", .choices = "little|big", .help = "little by default"},
    {0},
};

TSP_SOURCE(.name = "raw", .summary = "reads raw .bin files, given a dtype and a shape",
           .options = options, .probe = raw_probe, .next = raw_next);
