/* Reads NumPy's .npy files. */
#include "plugins/common/npy.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <tenspect/plugin.h>
#include <unistd.h>

/* numpy.save() on an open file appends, so a file may hold several arrays. */
typedef struct {
    uint64_t offset; /* Of the next one. */
} Npy;

static TspProbe
npy_probe(const TspRequest *request)
{
    if (request->is_folder)
        return TSP_PROBE_NO;
    if (request->head_size >= NPY_MAGIC_BYTES &&
        memcmp(request->head, NPY_MAGIC, NPY_MAGIC_BYTES) == 0)
        return TSP_PROBE_YES;
    /* A damaged .npy is an error to report, not a stray file to skip. */
    return g_str_has_suffix(request->path, ".npy") ? TSP_PROBE_MAYBE : TSP_PROBE_NO;
}

/* At most `size` bytes; NULL after fail(). */
static GBytes *
read_bytes(const TspHost *host, const TspRequest *request, uint64_t offset, size_t size)
{
    size = MIN(size, request->size - offset);
    if (offset + size <= request->head_size)
        return g_bytes_new_static(request->head + offset, size);

    g_autofree char *bytes = g_malloc(size + 1);
    int descriptor = open(request->path, O_RDONLY | O_CLOEXEC);
    ssize_t got = descriptor >= 0 ? pread(descriptor, bytes, size, (off_t)offset) : -1;
    if (got < 0)
        host->fail(host, "%s", g_strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return got >= 0 ? g_bytes_new_take(g_steal_pointer(&bytes), got) : NULL;
}

static int
read_header(const TspHost *host, const TspRequest *request, uint64_t *offset, NpyHeader *header)
{
    g_autoptr(GBytes) preamble = read_bytes(host, request, *offset, NPY_PREAMBLE_BYTES);
    if (preamble == NULL)
        return -1;
    size_t size = 0;
    const char *problem =
        npy_header_size(g_bytes_get_data(preamble, NULL), g_bytes_get_size(preamble), &size);
    if (problem != NULL && *offset > 0)
        return host->fail(host,
                          "%" PRIu64 " bytes follow the array, so its shape or dtype may be wrong",
                          request->size - *offset);
    if (problem != NULL)
        return host->fail(host, "%s", problem);

    g_autoptr(GBytes) whole = read_bytes(host, request, *offset, size);
    if (whole == NULL)
        return -1;
    problem = g_bytes_get_size(whole) < size
                  ? "the file ends inside its header"
                  : npy_parse_header(g_bytes_get_data(whole, NULL), size, header);
    *offset += size;
    return problem != NULL ? host->fail(host, "%s", problem) : 0;
}

/* ml_dtypes saves its types as raw bytes, and people save them as unsigned integers. */
static int
settle_dtype(const TspHost *host, const TspRequest *request, NpyHeader *header)
{
    const TspDtypeInfo *given = host->dtype(host->option(host, "dtype")->integer);
    const TspDtypeInfo *stored = host->dtype(header->dtype);
    gboolean holds_bits = !request->in_folder && stored->type_class == TSP_CLASS_UNSIGNED;
    if (given->dtype != TSP_OPAQUE &&
        given->size == (holds_bits ? stored->size : header->raw_size)) {
        header->dtype = given->dtype;
    } else if (given->dtype != TSP_OPAQUE && given != stored && header->raw_size == 0) {
        host->notice(host, "--dtype %s does not apply to tensors that have a type of their own",
                     given->name);
    } else if (header->raw_size == 2) {
        header->dtype = TSP_BF16;
        host->notice(host, "the .npy type '%s' is taken as bf16; --dtype says otherwise",
                     header->descr);
    } else if (header->raw_size == 1) {
        return host->fail(host,
                          "the type '%s' could be any 8-bit type; name it with --dtype (in a "
                          "pipeline, dtype:), such as f8e4m3fn or f8e4m3fnuz",
                          header->descr);
    }
    return 0;
}

static int
npy_next(const TspHost *host, void *state, const TspRequest *request)
{
    Npy *npy = state;
    NpyHeader header = {0};
    if (read_header(host, request, &npy->offset, &header) < 0 ||
        settle_dtype(host, request, &header) < 0)
        return -1;

    int64_t strides[TSP_MAX_DIMS], count = 1, bytes = 0;
    gboolean overflowed = FALSE;
    for (int32_t dim = 0; dim < header.ndim; dim++) {
        strides[dim] = count;
        overflowed |= __builtin_mul_overflow(count, header.shape[dim], &count);
    }
    if (overflowed || __builtin_mul_overflow(count, host->dtype(header.dtype)->size, &bytes))
        return host->fail(host, "the shape is impossibly large");
    if ((uint64_t)bytes > request->size - npy->offset)
        return host->fail(host,
                          "truncated: the header promises %" PRId64 " bytes of data, and %" PRIu64
                          " are there",
                          bytes, request->size - npy->offset);

    gboolean opaque = header.dtype == TSP_OPAQUE;
    TspTensor tensor = {.name = request->name,
                        .view = {.dtype = header.dtype,
                                 .ndim = header.ndim,
                                 .shape = header.shape,
                                 .strides = header.fortran_order ? strides : NULL,
                                 .flags = header.swapped ? TSP_VIEW_SWAPPED : 0},
                        .storage = opaque ? NULL : host->storage_open(host, request->path),
                        .offset = npy->offset,
                        .dtype_name = opaque ? header.descr : NULL};
    if (!opaque && tensor.storage == NULL)
        return -1;
    int status = host->emit(host, &(TspEvent){.type = TSP_EVENT_TENSOR, .tensor = &tensor});
    host->storage_release(tensor.storage);
    npy->offset += bytes;
    return status < 0 ? -1 : !opaque && npy->offset < request->size;
}

static const TspOption options[] = {
    {"dtype", TSP_OPTION_DTYPE,
     .help = "the type of a file that says only how wide its elements are"},
    {0},
};

TSP_SOURCE(.name = "npy", .summary = "reads NumPy .npy files", .options = options,
           .state_size = sizeof(Npy), .probe = npy_probe, .next = npy_next);
