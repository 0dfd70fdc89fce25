/* Fuzzes the header of an Ascend dump. Its tensors must lie one after another, inputs first. */
#include "plugins/source/mindspore/ascend.h"
#include "tests/fuzz/harness.h"

static void
check_tensors(const GArray *tensors, uint64_t offset)
{
    int32_t inputs = 0, outputs = 0;
    for (guint i = 0; i < tensors->len; i++) {
        const RawTensor *tensor = &g_array_index(tensors, RawTensor, i);
        g_assert(tensor->direction == TSP_OUTPUT || outputs == 0);
        int32_t slot = tensor->direction == TSP_INPUT ? inputs++ : outputs++;
        g_assert(tensor->slot == slot && tensor->offset == offset);
        g_assert(tensor->size <= UINT64_MAX - offset);
        g_assert(MAX(tensor->shape.ndim, tensor->original_shape.ndim) <= TSP_MAX_DIMS);
        g_assert(*tensor->format != '\0' && *tensor->original_dtype != '\0');
        offset += tensor->size;
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(RawHeader) header = {0};
    if (raw_parse_header(data, size, &header) != NULL)
        return 0;
    check_tensors(header.tensors, RAW_LENGTH_BYTES + size);
    g_assert(header.op_name == NULL || g_utf8_validate(header.op_name, -1, NULL));

    /* The last byte always belongs to a field, so a header without it is seen to be cut short. */
    g_auto(RawHeader) cut = {0};
    g_assert(raw_parse_header(data, size - 1, &cut) != NULL);
    return 0;
}
