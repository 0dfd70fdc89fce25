/* Brings a range of a traversal's elements together, whatever their strides and byte order. */
#include "gather.h"

#include "box.h"

#define SWAP_EACH(type, swap)                                                                      \
    for (char *at = bytes; at < bytes + length; at += sizeof(type)) {                              \
        type word;                                                                                 \
        memcpy(&word, at, sizeof word);                                                            \
        word = swap(word);                                                                         \
        memcpy(at, &word, sizeof word);                                                            \
    }

static void
swap_bytes(const TspDtypeInfo *info, char *bytes, size_t length)
{
    uint32_t part = info->type_class == TSP_CLASS_COMPLEX ? info->size / 2 : info->size;
    if (part == 2) {
        SWAP_EACH(uint16_t, __builtin_bswap16)
    } else if (part == 4) {
        SWAP_EACH(uint32_t, __builtin_bswap32)
    } else if (part == 8) {
        SWAP_EACH(uint64_t, __builtin_bswap64)
    }
}

static int
gather_contiguous(const Values *values, uint64_t offset, uint64_t length, char *out)
{
    if (values->view.data != NULL) {
        memcpy(out, (const char *)values->view.data + offset, length);
        return 0;
    }
    int error = 0;
    for (uint64_t done = 0; error == 0 && done < length; done += READ_BYTES) {
        size_t piece = length - done < READ_BYTES ? length - done : READ_BYTES;
        error = values->read(values->context, values->offset + offset + done, piece, out + done);
    }
    return error;
}

/* Fills in the largest box that starts at `first`, and returns how many elements it has. */
static uint64_t
next_box(const StridedLayout *layout, uint64_t first, uint64_t count, Box *box)
{
    box->ndim = 0;
    box->size = layout->size;
    uint64_t elements = 1;
    for (int dim = layout->ndim - 1; dim >= 0; dim--) {
        uint64_t whole = layout->extent[dim];
        uint64_t extent = whole - first % whole;
        if (extent > count / elements)
            extent = count / elements;
        box->axes[box->ndim++] =
            (Axis){(int64_t)extent, layout->stride[dim], (int64_t)elements * layout->size};
        elements *= extent;
        if (extent < whole)
            break;
        first /= whole;
    }
    return elements;
}

static int
gather_boxes(const Values *values, const StridedLayout *layout, uint64_t first, uint64_t count,
             char *out)
{
    int error = 0;
    for (uint64_t done = 0; error == 0 && done < count;) {
        Box box;
        int64_t offset = layout_offset(layout, first + done);
        char *to = out + done * layout->size;
        done += next_box(layout, first + done, count - done, &box);
        if (values->view.data != NULL)
            box_copy(&box, (const char *)values->view.data + offset, to);
        else
            error = box_read(&box, values, values->offset + offset, to);
    }
    return error;
}

int
gather(const Values *values, const StridedLayout *layout, uint64_t first, uint64_t count, void *out)
{
    int error = layout_is_contiguous(layout)
                    ? gather_contiguous(values, first * layout->size, count * layout->size, out)
                    : gather_boxes(values, layout, first, count, out);
    if (error == 0 && (values->view.flags & TSP_VIEW_SWAPPED) != 0)
        swap_bytes(dtype_info(values->view.dtype), out, count * layout->size);
    return error;
}
