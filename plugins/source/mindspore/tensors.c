#include "plugins/source/mindspore/tensors.h"

#include "lib/base/format.h"
#include "lib/npy/npy.h"
#include "plugins/source/mindspore/ascend.h"
#include "plugins/source/mindspore/damage.h"
#include "plugins/source/mindspore/statistics.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define LITTLE_ENDIAN_FLAGS (G_BYTE_ORDER == G_LITTLE_ENDIAN ? 0 : TSP_VIEW_SWAPPED)

enum {
    USUAL_HEADER_BYTES = 128
};

/* A file, with as many of its first bytes as have been asked for. */
typedef struct {
    char *path;
    int descriptor;
    uint64_t size;
    GByteArray *head;
} OpenDumpFile;

/* A tensor that is about to be emitted. */
typedef struct {
    const TspHost *host;
    const TspOp *op;
    const DumpFolder *folder;
    const DumpEntry *entry;
    const OpenDumpFile *file;
    const Shape *original_shape;
    TspTensor tensor;
    gboolean has_no_numbers; /* Its type is opaque, and is text or the like. */
} PendingTensor;

static void
file_clear(OpenDumpFile *file)
{
    if (file->path != NULL && file->descriptor >= 0)
        close(file->descriptor);
    g_free(file->path);
    g_clear_pointer(&file->head, g_byte_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OpenDumpFile, file_clear)

/* These two return NULL, or why they could not. */
static const char *
file_open(OpenDumpFile *file, const DumpFolder *folder, const DumpEntry *entry)
{
    file->path = g_build_filename(folder->path, entry->file, NULL);
    file->head = g_byte_array_new();
    /* O_NONBLOCK, because opening a pipe would wait for a writer. */
    file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        return g_strerror(errno);
    file->size = (uint64_t)status.st_size;
    return S_ISREG(status.st_mode) ? NULL : "not a regular file";
}

/* `head` is shorter than `size` afterwards if the file is. */
static const char *
file_read_head(OpenDumpFile *file, size_t size)
{
    guint had = file->head->len;
    if (had >= size)
        return NULL;
    g_byte_array_set_size(file->head, size);
    ssize_t got = pread(file->descriptor, file->head->data + had, size - had, had);
    g_byte_array_set_size(file->head, had + MAX(got, 0));
    return got >= 0 ? NULL : g_strerror(errno);
}

static gboolean
is_host_layout(const char *format)
{
    static const char *const plain[] = {"DefaultFormat", "ND", "NCHW", "NCDHW", "", NULL};
    return format == NULL || g_strv_contains(plain, format);
}

static uint32_t
flags_of(const PendingTensor *item)
{
    if (entry_is_parameter(item->entry))
        return item->folder->constants ? 0 : TSP_TENSOR_PARAMETER;
    return item->entry->direction == TSP_OUTPUT && strstr(item->entry->name, "Gradients") != NULL
               ? TSP_TENSOR_GRADIENT
               : 0;
}

/* Reports numbers that cannot be checked. Returns 0 or -1. */
static int
report_gap(const PendingTensor *item)
{
    const TspHost *host = item->host;
    const TspTensor *tensor = &item->tensor;
    const StatisticRow *row = item->entry->row;
    const TspDtypeInfo *dtype = host->dtype(tensor->view.dtype);
    gboolean has_data =
        row != NULL ? row->has_data : item->file != NULL && tsp_view_count(&tensor->view) > 0;
    if (!has_data || item->has_no_numbers || !(host->wanted(host) & TSP_WANT_FINDINGS))
        return 0;
    g_autofree char *path = g_build_filename(item->folder->path, item->entry->file, NULL);
    if (dtype->dtype == TSP_OPAQUE)
        return damage_report(host, item->op, path,
                             "the type '%.40s' is not read; dump it as float32, or --ignore it",
                             tensor->original_dtype);
    if (row == NULL || dtype->epsilon == 0 || (row->summary.parts & TSP_SUMMARY_NONFINITE))
        return 0;
    if (row->has_counts)
        return damage_report(host, item->op, path,
                             "line %u counts no NaN or Inf, but has one as its maximum or minimum",
                             item->entry->line);
    return damage_report(host, item->op, path,
                         "line %u does not show whether there is a NaN; it needs the columns NaN "
                         "Count, Positive Inf Count and Negative Inf Count",
                         item->entry->line);
}

static int
emit(PendingTensor *item)
{
    if (report_gap(item) < 0)
        return -1;
    const TspHost *host = item->host;
    const DumpEntry *entry = item->entry;
    TspValue attributes[4] = {TSP_TEXT("file", entry->file)}, dims[TSP_MAX_DIMS];
    size_t count = 1;
    if (entry->format != NULL)
        attributes[count++] = (TspValue)TSP_TEXT("format", entry->format);
    if (entry->form == FORM_NPY && entry->dtype != NULL)
        attributes[count++] = (TspValue)TSP_TEXT("original_dtype", entry->dtype);
    if (item->original_shape != NULL && item->original_shape->ndim > 0) {
        for (int32_t dim = 0; dim < item->original_shape->ndim; dim++)
            dims[dim] = (TspValue)TSP_INT(NULL, item->original_shape->dims[dim]);
        attributes[count++] =
            (TspValue)TSP_LIST("original_shape", dims, item->original_shape->ndim);
    }
    if (!is_host_layout(entry->format))
        host->notice(host, "tensors in the layout %s are given as they are stored", entry->format);

    TspTensor *tensor = &item->tensor;
    tensor->name = item->op->name;
    tensor->op = item->op;
    tensor->direction = entry->direction;
    tensor->slot = entry->slot;
    tensor->flags = flags_of(item);
    tensor->attributes = (TspValue)TSP_MAP(NULL, attributes, count);
    tensor->original_dtype = tensor->view.dtype == TSP_OPAQUE ? tensor->original_dtype : NULL;
    if (item->file != NULL && tensor->view.dtype != TSP_OPAQUE &&
        (tensor->storage = host->storage_open(host, item->file->path)) == NULL)
        return -1;
    int status = host->emit(host, &(TspEvent){.type = TSP_EVENT_TENSOR, .tensor = tensor});
    host->storage_release(tensor->storage);
    return status;
}

/* The tensor is still given, with no values and as much as is known, so that it counts. */
static int
report(PendingTensor *item, const char *problem)
{
    if (damage_report(item->host, item->op, item->file->path, "%s", problem) < 0)
        return -1;
    item->file = NULL;
    item->tensor.original_dtype = "unreadable";
    return emit(item);
}

/* Emits the tensor if its shape accounts for exactly `bytes`. */
static int
emit_sized(PendingTensor *item, uint64_t bytes)
{
    const TspView *view = &item->tensor.view;
    const TspDtypeInfo *dtype = item->host->dtype(view->dtype);
    int64_t bound = MAX(dtype->size, 1);
    for (int32_t dim = 0; dim < view->ndim; dim++) {
        if (view->shape[dim] < 0 ||
            __builtin_mul_overflow(bound, MAX(view->shape[dim], 1), &bound)) {
            item->tensor.view = (TspView){0};
            return report(item, "the shape is impossibly large");
        }
    }
    uint64_t needed = tsp_view_count(view) * dtype->size;
    if (needed == bytes || view->dtype == TSP_OPAQUE)
        return emit(item);
    g_autofree char *shape = format_index(view->shape, view->ndim);
    g_autofree char *problem =
        g_strdup_printf("%s: %s %s takes %" PRIu64 " bytes, and there are %" PRIu64,
                        bytes < needed ? "truncated" : "its size disagrees with its shape",
                        dtype->name, shape, needed, bytes);
    return report(item, problem);
}

static const char *
read_npy_header(OpenDumpFile *file, NpyHeader *header, size_t *size)
{
    const char *problem = file_read_head(file, USUAL_HEADER_BYTES)
                              ?: npy_header_size(file->head->data, file->head->len, size)
                              ?: file_read_head(file, *size);
    if (problem != NULL)
        return problem;
    return file->head->len < *size ? "the file ends inside its header"
                                   : npy_parse_header(file->head->data, *size, header);
}

static int
emit_npy(PendingTensor *item, OpenDumpFile *file)
{
    NpyHeader header = {0};
    size_t size = 0;
    const char *problem = read_npy_header(file, &header, &size);
    if (problem != NULL)
        return report(item, problem);

    int64_t strides[TSP_MAX_DIMS];
    uint64_t stride = 1;
    for (int32_t dim = 0; dim < header.ndim; stride *= (uint64_t)header.shape[dim++])
        strides[dim] = (int64_t)stride;
    /* "<h2" is MindSpore's own code, and "<V2" that of ml_dtypes. */
    gboolean is_bf16 = g_str_equal(header.descr, "<h2") || header.raw_size == 2;
    item->tensor = (TspTensor){.view = {.dtype = is_bf16 ? TSP_BF16 : header.dtype,
                                        .ndim = header.ndim,
                                        .shape = header.shape,
                                        .strides = header.fortran_order ? strides : NULL,
                                        .flags = header.swapped ? TSP_VIEW_SWAPPED : 0},
                               .offset = size,
                               .original_dtype = header.descr};
    item->has_no_numbers = header.has_no_numbers;
    return emit_sized(item, file->size - size);
}

static int
emit_bin(PendingTensor *item, const OpenDumpFile *file)
{
    const DumpEntry *entry = item->entry;
    const TspDtypeInfo *dtype = entry_dtype(item->host, entry->dtype);
    if (dtype->dtype == TSP_OPAQUE)
        return report(item, "the type in its name is unknown");
    Shape shape = {0};
    g_auto(GStrv) dims = g_strsplit(entry->shape, "_", TSP_MAX_DIMS);
    for (; dims[shape.ndim] != NULL; shape.ndim++) {
        if ((shape.dims[shape.ndim] = number_after("", dims[shape.ndim])) < 0)
            return report(item, "the shape in its name is malformed, or too large");
    }
    /* A scalar is written as "shape_0". */
    if (shape.ndim == 1 && shape.dims[0] == 0 && file->size > 0)
        shape.ndim = 0;
    item->tensor.view =
        (TspView){NULL, dtype->dtype, shape.ndim, shape.dims, .flags = LITTLE_ENDIAN_FLAGS};
    return emit_sized(item, file->size);
}

static int
emit_entry(PendingTensor item)
{
    const StatisticRow *row = item.entry->row;
    if (row != NULL) {
        item.tensor = (TspTensor){.view = {NULL, row->dtype, row->ndim, row->shape},
                                  .original_dtype = item.entry->dtype,
                                  .summary = row->summary.parts != 0 ? &row->summary : NULL};
        item.has_no_numbers = g_ascii_strcasecmp(item.entry->dtype, "string") == 0;
        return emit(&item);
    }
    g_auto(OpenDumpFile) file = {0};
    item.file = &file;
    const char *problem = file_open(&file, item.folder, item.entry);
    return problem != NULL                ? report(&item, problem)
           : item.entry->form == FORM_NPY ? emit_npy(&item, &file)
                                          : emit_bin(&item, &file);
}

static const char *
read_raw_header(OpenDumpFile *file, RawHeader *header)
{
    const char *problem = file_read_head(file, RAW_LENGTH_BYTES);
    if (problem != NULL || file->head->len < RAW_LENGTH_BYTES)
        return problem ?: "the file ends inside its header";
    uint64_t length = 0;
    memcpy(&length, file->head->data, sizeof length);
    length = GUINT64_FROM_LE(length);
    if (length > RAW_LARGEST_HEADER)
        return "its header would be over the limit of 16 MiB, so it is no Ascend dump";
    problem = file_read_head(file, RAW_LENGTH_BYTES + length);
    if (problem != NULL || file->head->len < RAW_LENGTH_BYTES + length)
        return problem ?: "the file ends inside its header";
    return raw_parse_header(file->head->data + RAW_LENGTH_BYTES, length, header);
}

static int
emit_raw_tensor(PendingTensor item, const RawTensor *raw)
{
    DumpEntry entry = *item.entry;
    entry.direction = raw->direction;
    entry.slot = raw->slot;
    entry.format = raw->format;
    item.entry = &entry;
    item.original_shape = &raw->original_shape;
    item.tensor = (TspTensor){
        .view = {NULL, raw->dtype, raw->shape.ndim, raw->shape.dims, .flags = LITTLE_ENDIAN_FLAGS},
        .offset = raw->offset,
        .original_dtype = raw->original_dtype};
    /* An optional input that was left out has a place, but nothing in it. */
    if (raw->size == 0 && raw->shape.ndim == 0)
        return 0;
    uint64_t left = item.file->size - MIN(raw->offset, item.file->size);
    return emit_sized(&item, MIN(raw->size, left));
}

int
tensors_emit(const TspHost *host, const DumpFolder *folder, const DumpCall *call, TspOp op,
             gboolean rename)
{
    const DumpEntry *first = call->entries;
    g_auto(OpenDumpFile) file = {0};
    g_auto(RawHeader) header = {0};
    const char *problem = NULL;
    if (first->form == FORM_RAW)
        problem = file_open(&file, folder, first) ?: read_raw_header(&file, &header);
    if (rename && problem == NULL && header.op_name != NULL)
        op.name = header.op_name;

    TspOp *begun = host->op_begin(host, &op);
    if (begun == NULL)
        return -1;
    int status =
        problem != NULL ? report(&(PendingTensor){host, begun, folder, first, &file}, problem) : 0;
    for (guint i = 0; problem == NULL && header.tensors != NULL && i < header.tensors->len; i++)
        status = status
                     ?: emit_raw_tensor((PendingTensor){host, begun, folder, first, &file},
                                        &g_array_index(header.tensors, RawTensor, i));
    for (guint i = 0; status == 0 && first->form != FORM_RAW && i < call->count; i++)
        status = emit_entry((PendingTensor){host, begun, folder, &call->entries[i]});
    return status ?: host->op_end(host, begun);
}
