#include "attach/opencl/transfers.h"

#include "attach/opencl/buffers.h"
#include "attach/opencl/commands.h"
#include "lib/base/clock.h"

#define WAITS cl_uint wait_count, const cl_event *waits, cl_event *event
#define PASS_WAITS wait_count, waits, &transfer.command.event

/* Rows of `region[0]` bytes. */
typedef struct {
    size_t offset, region[3], row_pitch, slice_pitch;
} BufferRect;

typedef struct {
    QueuedCommand command;
    const char *name, *type;
    BufferRect area, source; /* The second is a copy's. */
    MemObject *from, *to;
} TransferCommand;

static uint64_t
row_start(const MemObject *buffer, const BufferRect *area, size_t slice, size_t row)
{
    return buffer->offset + area->offset + slice * area->slice_pitch + row * area->row_pitch;
}

static gboolean
is_copy(const TransferCommand *transfer)
{
    return transfer->source.region[0] != 0;
}

static void
mark_written(const TransferCommand *transfer)
{
    static const UninitMap no_uninit;
    MemObject *root = buffer_root(transfer->to), *from = is_copy(transfer) ? transfer->from : NULL;
    const size_t *region = transfer->area.region;
    for (size_t slice = 0; slice < region[2]; slice++) {
        for (size_t row = 0; row < region[1]; row++) {
            uint64_t start = row_start(transfer->to, &transfer->area, slice, row);
            uninit_mark_written(&root->stale, start, region[0]);
            uninit_copy(&root->uninit, root->size, start,
                        from != NULL ? &buffer_root(from)->uninit : &no_uninit,
                        from != NULL ? row_start(from, &transfer->source, slice, row) : 0,
                        region[0]);
        }
    }
    g_atomic_int_set(&root->is_written, root->uninit.count == 0);
}

static void
mention_ambiguity(const TransferCommand *transfer)
{
    const MemObject *root = buffer_root(transfer->from);
    const BufferRect *area = is_copy(transfer) ? &transfer->source : &transfer->area;
    for (size_t slice = 0; root->ambiguity != NULL && slice < area->region[2]; slice++) {
        for (size_t row = 0; row < area->region[1]; row++) {
            uint64_t start = row_start(transfer->from, area, slice, row);
            if (uninit_overlaps(&root->uninit, MAX(start, root->ambiguous.start),
                                MIN(start + area->region[0], root->ambiguous.end))) {
                layer_gap(NULL, "%s", root->ambiguity);
                return;
            }
        }
    }
}

static void
report(QueuedCommand *command, CommandEnd end)
{
    TransferCommand *transfer = (TransferCommand *)command;
    const size_t *region = transfer->area.region;
    TspValue attributes[5] = {TSP_TEXT("device", command->queue->device),
                              TSP_INT("queue", command->queue->number),
                              TSP_INT("bytes", region[0] * region[1] * region[2])};
    size_t count = 3;
    if (transfer->from != NULL)
        attributes[count++] = (TspValue)TSP_INT("from", transfer->from->number);
    if (transfer->to != NULL)
        attributes[count++] = (TspValue)TSP_INT("to", transfer->to->number);
    if (transfer->from != NULL && end == COMMAND_DONE)
        mention_ambiguity(transfer);
    if (transfer->to != NULL && end == COMMAND_DONE && !settings.times_only)
        mark_written(transfer);
    TspOp op = {.name = transfer->name,
                .type = transfer->type,
                .attributes = TSP_MAP(NULL, attributes, count)};
    command_end_op(command, command_begin_op(command, op), transfer->name, end);
    g_clear_pointer(&transfer->from, buffer_unref);
    g_clear_pointer(&transfer->to, buffer_unref);
    g_free(transfer);
}

static TransferCommand
begin(const char *name, const char *type)
{
    return (TransferCommand){{.report = report, .host_begin = clock_nanoseconds()}, name, type};
}

/* For one that the driver has taken. */
static cl_int
submit(const TransferCommand *given, cl_command_queue queue, cl_mem from, cl_mem to,
       BufferRect area, cl_event *event)
{
    TransferCommand *transfer = g_memdup2(given, sizeof *given);
    QueuedCommand *command = &transfer->command;
    command->host_end = clock_nanoseconds();
    if (event != NULL)
        next.clRetainEvent(*event = command->event);
    if ((command->queue = queue_find(queue)) == NULL) {
        next.clReleaseEvent(command->event);
        g_free(transfer);
        return CL_SUCCESS;
    }
    transfer->area = area;
    transfer->from = buffer_find(from);
    transfer->to = buffer_find(to);
    command_add(command);
    command_submit(command, FALSE);
    return CL_SUCCESS;
}

static BufferRect
span(size_t offset, size_t size)
{
    return (BufferRect){offset, {size, 1, 1}};
}

static BufferRect
box(const size_t *origin, const size_t *region, size_t row_pitch, size_t slice_pitch)
{
    row_pitch = row_pitch ?: region[0];
    slice_pitch = slice_pitch ?: row_pitch * region[1];
    return (BufferRect){origin[0] + origin[1] * row_pitch + origin[2] * slice_pitch,
                        {region[0], region[1], region[2]},
                        row_pitch,
                        slice_pitch};
}

static BufferRect
pixels(cl_mem image, size_t offset, const size_t *region)
{
    size_t size = 0;
    next.clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof size, &size, NULL);
    return span(offset, size * region[0] * region[1] * region[2]);
}

static cl_int
read_buffer(cl_command_queue queue, cl_mem from, cl_bool blocks, size_t offset, size_t size,
            void *host, WAITS)
{
    TransferCommand transfer = begin("transfer/read", "clEnqueueReadBuffer");
    cl_int code = next.clEnqueueReadBuffer(queue, from, blocks, offset, size, host, PASS_WAITS);
    return commands_check_wait(transfer.type, code)
               ?: submit(&transfer, queue, from, NULL, span(offset, size), event);
}

static cl_int
write_buffer(cl_command_queue queue, cl_mem to, cl_bool blocks, size_t offset, size_t size,
             const void *host, WAITS)
{
    TransferCommand transfer = begin("transfer/write", "clEnqueueWriteBuffer");
    return next.clEnqueueWriteBuffer(queue, to, blocks, offset, size, host, PASS_WAITS)
               ?: submit(&transfer, queue, NULL, to, span(offset, size), event);
}

static cl_int
copy_buffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset, size_t offset,
            size_t size, WAITS)
{
    TransferCommand transfer = begin("transfer/copy", "clEnqueueCopyBuffer");
    transfer.source = span(from_offset, size);
    return next.clEnqueueCopyBuffer(queue, from, to, from_offset, offset, size, PASS_WAITS)
               ?: submit(&transfer, queue, from, to, span(offset, size), event);
}

static cl_int
fill_buffer(cl_command_queue queue, cl_mem to, const void *pattern, size_t pattern_size,
            size_t offset, size_t size, WAITS)
{
    TransferCommand transfer = begin("transfer/fill", "clEnqueueFillBuffer");
    return next.clEnqueueFillBuffer(queue, to, pattern, pattern_size, offset, size, PASS_WAITS)
               ?: submit(&transfer, queue, NULL, to, span(offset, size), event);
}

static cl_int
read_box(cl_command_queue queue, cl_mem from, cl_bool blocks, const size_t *origin,
         const size_t *host_origin, const size_t *region, size_t row, size_t slice, size_t host_row,
         size_t host_slice, void *host, WAITS)
{
    TransferCommand transfer = begin("transfer/read", "clEnqueueReadBufferRect");
    return next.clEnqueueReadBufferRect(queue, from, blocks, origin, host_origin, region, row,
                                        slice, host_row, host_slice, host, PASS_WAITS)
               ?: submit(&transfer, queue, from, NULL, box(origin, region, row, slice), event);
}

static cl_int
write_box(cl_command_queue queue, cl_mem to, cl_bool blocks, const size_t *origin,
          const size_t *host_origin, const size_t *region, size_t row, size_t slice,
          size_t host_row, size_t host_slice, const void *host, WAITS)
{
    TransferCommand transfer = begin("transfer/write", "clEnqueueWriteBufferRect");
    return next.clEnqueueWriteBufferRect(queue, to, blocks, origin, host_origin, region, row, slice,
                                         host_row, host_slice, host, PASS_WAITS)
               ?: submit(&transfer, queue, NULL, to, box(origin, region, row, slice), event);
}

static cl_int
copy_box(cl_command_queue queue, cl_mem from, cl_mem to, const size_t *from_origin,
         const size_t *origin, const size_t *region, size_t from_row, size_t from_slice, size_t row,
         size_t slice, WAITS)
{
    TransferCommand transfer = begin("transfer/copy", "clEnqueueCopyBufferRect");
    cl_int code = next.clEnqueueCopyBufferRect(queue, from, to, from_origin, origin, region,
                                               from_row, from_slice, row, slice, PASS_WAITS);
    if (code != CL_SUCCESS)
        return code;
    transfer.source = box(from_origin, region, from_row, from_slice);
    return submit(&transfer, queue, from, to, box(origin, region, row, slice), event);
}

static void *
map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags, size_t offset,
           size_t size, WAITS, cl_int *code)
{
    TransferCommand transfer = begin("transfer/map", "clEnqueueMapBuffer");
    void *host =
        next.clEnqueueMapBuffer(queue, buffer, blocks, flags, offset, size, PASS_WAITS, code);
    gboolean writes = flags != CL_MAP_READ, reads = !writes || (flags & CL_MAP_READ);
    if (host != NULL)
        submit(&transfer, queue, reads ? buffer : NULL, writes ? buffer : NULL, span(offset, size),
               event);
    return host;
}

static cl_int
read_image(cl_command_queue queue, cl_mem from, cl_bool blocks, const size_t *origin,
           const size_t *region, size_t row, size_t slice, void *host, WAITS)
{
    TransferCommand transfer = begin("transfer/read", "clEnqueueReadImage");
    return next.clEnqueueReadImage(queue, from, blocks, origin, region, row, slice, host,
                                   PASS_WAITS)
               ?: submit(&transfer, queue, NULL, NULL, pixels(from, 0, region), event);
}

static cl_int
write_image(cl_command_queue queue, cl_mem to, cl_bool blocks, const size_t *origin,
            const size_t *region, size_t row, size_t slice, const void *host, WAITS)
{
    TransferCommand transfer = begin("transfer/write", "clEnqueueWriteImage");
    return next.clEnqueueWriteImage(queue, to, blocks, origin, region, row, slice, host, PASS_WAITS)
               ?: submit(&transfer, queue, NULL, NULL, pixels(to, 0, region), event);
}

static cl_int
copy_from_image(cl_command_queue queue, cl_mem from, cl_mem to, const size_t *origin,
                const size_t *region, size_t offset, WAITS)
{
    TransferCommand transfer = begin("transfer/copy", "clEnqueueCopyImageToBuffer");
    return next.clEnqueueCopyImageToBuffer(queue, from, to, origin, region, offset, PASS_WAITS)
               ?: submit(&transfer, queue, NULL, to, pixels(from, offset, region), event);
}

void
transfers_hook(cl_icd_dispatch *hooks)
{
    HOOK(hooks, clEnqueueReadBuffer, read_buffer);
    HOOK(hooks, clEnqueueWriteBuffer, write_buffer);
    HOOK(hooks, clEnqueueCopyBuffer, copy_buffer);
    HOOK(hooks, clEnqueueFillBuffer, fill_buffer);
    HOOK(hooks, clEnqueueReadBufferRect, read_box);
    HOOK(hooks, clEnqueueWriteBufferRect, write_box);
    HOOK(hooks, clEnqueueCopyBufferRect, copy_box);
    HOOK(hooks, clEnqueueMapBuffer, map_buffer);
    HOOK(hooks, clEnqueueReadImage, read_image);
    HOOK(hooks, clEnqueueWriteImage, write_image);
    HOOK(hooks, clEnqueueCopyImageToBuffer, copy_from_image);
}
