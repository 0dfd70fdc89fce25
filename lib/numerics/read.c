/* Hands out a range of a tensor's elements, as they are or converted. */
#include "decode.h"
#include "float-mode.h"
#include "gather.h"

#include <errno.h>

enum {
    STRIP = 512
};

/* `out` may overlap `raw`, if it does not catch up with what is still to be converted. */
static NOINLINE void
convert(const TspDtypeInfo *own, const char *raw, uint64_t count, TspDtype dtype, char *out)
{
    const Kernels *kernels = kernels_current();
    for (uint64_t done = 0; done < count; done += STRIP) {
        size_t length = count - done < STRIP ? count - done : STRIP;
        const char *strip = raw + done * own->size;
        double parts[2][STRIP];
        if (dtype == TSP_F64) {
            decode_values(kernels, own->dtype, strip, length, parts[0]);
            memcpy(out + done * sizeof(double), parts[0], length * sizeof(double));
            continue;
        }
        decode_parts(kernels, own->dtype, strip, length, 0, parts[0]);
        decode_parts(kernels, own->dtype, strip, length, 1, parts[1]);
        for (size_t i = 0; i < 2 * length; i++)
            memcpy(out + (2 * done + i) * sizeof(double), &parts[i % 2][i / 2], sizeof(double));
    }
}

static int
read_converted(const Values *values, const StridedLayout *layout, uint64_t first, uint64_t count,
               TspDtype dtype, char *raw, char *out)
{
    int error = gather(values, layout, first, count, raw);
    if (error == 0) {
        FloatMode mode = float_mode_enter();
        convert(dtype_info(values->view.dtype), raw, count, dtype, out);
        float_mode_leave(mode);
    }
    return error;
}

/* The one conversion that makes elements smaller. */
static NOINLINE int
read_c128_magnitudes(const Values *values, const StridedLayout *layout, uint64_t first,
                     uint64_t count, char *out)
{
    enum {
        PIECE = 1024
    };
    int error = 0;
    for (uint64_t done = 0; error == 0 && done < count; done += PIECE) {
        char raw[PIECE * 2 * sizeof(double)];
        error = read_converted(values, layout, first + done,
                               count - done < PIECE ? count - done : PIECE, TSP_F64, raw,
                               out + done * sizeof(double));
    }
    return error;
}

int
values_read(const Values *values, uint64_t first, uint64_t count, TspDtype dtype, void *out)
{
    const TspDtypeInfo *own = dtype_info(values->view.dtype);
    uint64_t total = tsp_view_count(&values->view);
    if (own == NULL || own->size == 0 || first > total || count > total - first ||
        (dtype != own->dtype && dtype != TSP_F64 && dtype != TSP_C128))
        return EINVAL;
    if (count == 0)
        return 0;

    StridedLayout layout;
    layout_init(&layout, &values->view, own->size, NULL);
    if (dtype == own->dtype)
        return gather(values, &layout, first, count, out);
    if (own->dtype == TSP_C128)
        return read_c128_magnitudes(values, &layout, first, count, out);

    /* The end of `out` holds the raw elements meanwhile, so they are gathered all at once. */
    char *raw = (char *)out + count * (dtype_info(dtype)->size - own->size);
    return read_converted(values, &layout, first, count, dtype, raw, out);
}
