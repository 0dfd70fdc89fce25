#include "blocks.h"

#include "block-formats.h"
#include "float-mode.h"

enum {
    BATCH_BYTES = 32 << 10 /* Of blocks, read at a time. */
};

/* Writes `length` bytes of the decoded values, after leaving out `skip` bytes of the first block.
 */
static NOINLINE void
decode_range(const DtypeRow *type, const uint8_t *block, size_t skip, size_t length, char *out)
{
    size_t decoded_bytes = type->info.block_length * sizeof(float);
    for (; length > 0; block += type->info.block_bytes, skip = 0) {
        size_t taken = decoded_bytes - skip < length ? decoded_bytes - skip : length;
        if (taken == decoded_bytes && (uintptr_t)out % sizeof(float) == 0) {
            type->decode_block(block, (float *)(void *)out);
        } else {
            float values[LONGEST_BLOCK];
            type->decode_block(block, values);
            memcpy(out, (const char *)values + skip, taken);
        }
        out += taken;
        length -= taken;
    }
}

/* Keeps no state, so threads may share it wherever they may share the blocks' own `read`. */
static int
read_decoded(void *context, uint64_t offset, size_t length, void *buffer)
{
    const Values *blocks = context;
    const DtypeRow *type = dtype_row(blocks->view.dtype);
    size_t block_bytes = type->info.block_bytes;
    size_t decoded_bytes = type->info.block_length * sizeof(float);
    for (size_t done = 0; done < length;) {
        uint64_t start = (offset + done) / decoded_bytes * block_bytes;
        size_t skip = (offset + done) % decoded_bytes;
        size_t most = BATCH_BYTES / block_bytes * decoded_bytes - skip;
        size_t taken = length - done < most ? length - done : most;

        uint8_t batch[BATCH_BYTES];
        const uint8_t *data = blocks->view.data;
        size_t count = (skip + taken + decoded_bytes - 1) / decoded_bytes;
        int error = data != NULL ? 0
                                 : blocks->read(blocks->context, blocks->offset + start,
                                                count * block_bytes, batch);
        if (error != 0)
            return error;
        FloatMode mode = float_mode_enter();
        decode_range(type, data != NULL ? data + start : batch, skip, taken, (char *)buffer + done);
        float_mode_leave(mode);
        done += taken;
    }
    return 0;
}

Values
blocks_as_f32(const Values *blocks)
{
    const TspView *view = &blocks->view;
    return (Values){.view = {NULL, TSP_F32, view->ndim, view->shape, view->strides},
                    .read = read_decoded,
                    .context = (void *)blocks,
                    .sequential = blocks->sequential};
}
