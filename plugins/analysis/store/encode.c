#include "plugins/analysis/store/encode.h"

#include <float.h>
#include <math.h>

enum {
    MAP_HEAD_BYTES = 3,
    MAP_OF_16_BITS = 0xde
};

static gboolean
grow(Encoder *encoder, size_t more)
{
    size_t capacity = MAX(MIN(2 * encoder->capacity, FRAME_LARGEST), encoder->size + more);
    char *bytes = capacity <= FRAME_LARGEST ? g_try_realloc(encoder->bytes, capacity) : NULL;
    encoder->overflowed |= bytes == NULL;
    if (bytes != NULL) {
        encoder->bytes = bytes;
        encoder->capacity = capacity;
    }
    return bytes != NULL;
}

static int
append(void *context, const char *data, size_t size)
{
    Encoder *encoder = context;
    if (size > encoder->capacity - encoder->size && !grow(encoder, size))
        return -1;
    if (size == 1)
        encoder->bytes[encoder->size] = *data;
    else if (size > 0)
        memcpy(encoder->bytes + encoder->size, data, size);
    encoder->size += size;
    return 0;
}

void
encoder_clear(Encoder *encoder)
{
    g_free(encoder->bytes);
}

void
encode_begin(Encoder *encoder, RecordType type)
{
    msgpack_packer_init(&encoder->packer, encoder, append);
    encoder->type = type;
    encoder->size = encoder->field_count = 0;
    encoder->overflowed = FALSE;
    append(encoder, (const char[MAP_HEAD_BYTES]){(char)MAP_OF_16_BITS}, MAP_HEAD_BYTES);
}

gboolean
encode_end(Encoder *encoder, Frame *frame)
{
    if (encoder->overflowed)
        return FALSE;
    encoder->bytes[MAP_HEAD_BYTES - 1] = (char)encoder->field_count;
    *frame = (Frame){encoder->type, encoder->bytes, encoder->size};
    return TRUE;
}

static msgpack_packer *
field(Encoder *encoder, Key key)
{
    encoder->field_count++;
    append(encoder, &(char){(char)key}, 1);
    return &encoder->packer;
}

static void
pack_text(msgpack_packer *packer, const char *text)
{
    if (text == NULL) {
        msgpack_pack_nil(packer);
        return;
    }
    size_t length = strlen(text);
    msgpack_pack_str(packer, length);
    msgpack_pack_str_body(packer, text, length);
}

static void
pack_real(msgpack_packer *packer, double number)
{
    if (isfinite(number) && fabs(number) <= FLT_MAX && (float)number == number)
        msgpack_pack_float(packer, (float)number);
    else
        msgpack_pack_double(packer, number);
}

static void
pack_integers(msgpack_packer *packer, const int64_t *numbers, size_t count)
{
    msgpack_pack_array(packer, count);
    for (size_t i = 0; i < count; i++)
        msgpack_pack_int64(packer, numbers[i]);
}

static void
pack_value(msgpack_packer *packer, const TspValue *value, int depth)
{
    gboolean is_map = value->type == TSP_VALUE_MAP;
    switch (value->type) {
    case TSP_VALUE_BOOL:
        (value->integer != 0 ? msgpack_pack_true : msgpack_pack_false)(packer);
        break;
    case TSP_VALUE_INT:
        msgpack_pack_int64(packer, value->integer);
        break;
    case TSP_VALUE_UINT:
        msgpack_pack_uint64(packer, (uint64_t)value->integer);
        break;
    case TSP_VALUE_REAL:
        pack_real(packer, value->real);
        break;
    case TSP_VALUE_TEXT:
        pack_text(packer, value->text);
        break;
    case TSP_VALUE_LIST:
    case TSP_VALUE_MAP:
        if (depth == RUN_DEEPEST_VALUE) {
            pack_text(packer, "(nested too deeply)");
            break;
        }
        (is_map ? msgpack_pack_map : msgpack_pack_array)(packer, value->count);
        for (size_t i = 0; i < value->count; i++) {
            if (is_map)
                pack_text(packer, value->items[i].key);
            pack_value(packer, &value->items[i], depth + 1);
        }
        break;
    default:
        msgpack_pack_nil(packer);
    }
}

void
encode_integer(Encoder *encoder, Key key, int64_t number)
{
    if (number != 0)
        msgpack_pack_int64(field(encoder, key), number);
}

void
encode_text(Encoder *encoder, Key key, const char *text)
{
    if (text != NULL)
        pack_text(field(encoder, key), text);
}

void
encode_bytes(Encoder *encoder, Key key, const void *data, size_t size)
{
    msgpack_pack_bin(field(encoder, key), size);
    append(encoder, data, size);
}

void
encode_map(Encoder *encoder, Key key, const TspValue *map)
{
    if (map->count > 0)
        pack_value(field(encoder, key), map, 0);
}

void
encode_place(Encoder *encoder, const Place *place)
{
    int64_t numbers[] = {(int64_t)place->segment, (int64_t)place->offset, (int64_t)place->checksum};
    pack_integers(field(encoder, KEY_PLACE), numbers, G_N_ELEMENTS(numbers));
}

void
encode_key_names(Encoder *encoder)
{
#define KEY_NAME_TEXT(name) #name,
    static const char *const names[] = {RUN_KEYS(KEY_NAME_TEXT)};
    msgpack_pack_array(field(encoder, KEY_KEYS), KEY_LIMIT);
    for (size_t i = 0; i < KEY_LIMIT; i++)
        pack_text(&encoder->packer, names[i]);
}

static void
pack_launch(msgpack_packer *packer, const TspLaunch *launch)
{
    msgpack_pack_array(packer, LAUNCH_ITEMS);
    pack_text(packer, launch->backend);
    pack_text(packer, launch->file);
    pack_text(packer, launch->entry);
    pack_text(packer, launch->options);
    pack_integers(packer, (const int64_t *)launch->global, CLAMP(launch->grid_ndim, 0, 3));
    pack_integers(packer, (const int64_t *)launch->local, CLAMP(launch->grid_ndim, 0, 3));
    msgpack_pack_uint32(packer, launch->flags);
    pack_value(packer, &launch->settings, 0);
    msgpack_pack_array(packer, launch->arg_count);
    for (size_t i = 0; i < launch->arg_count; i++) {
        const TspArg *arg = launch->args[i];
        size_t scalar_size = arg->kind == TSP_ARG_SCALAR ? sizeof arg->scalar : 0;
        msgpack_pack_array(packer, ARG_ITEMS);
        msgpack_pack_int(packer, (int)arg->kind);
        msgpack_pack_int(packer, (int)arg->dtype);
        msgpack_pack_uint64(packer, arg->bytes);
        pack_text(packer, arg->tensor);
        msgpack_pack_bin(packer, scalar_size);
        msgpack_pack_bin_body(packer, arg->scalar, scalar_size);
    }
}

void
encode_op(Encoder *encoder, const TspOp *op)
{
    encode_begin(encoder, op->group != NULL ? RECORD_COMMUNICATION : RECORD_OP);
    encode_integer(encoder, KEY_ID, (int64_t)op->id);
    encode_integer(encoder, KEY_OP, (int64_t)op->parent);
    encode_text(encoder, KEY_NAME, op->name);
    encode_text(encoder, KEY_TYPE, op->type);
    encode_integer(encoder, KEY_CALL, op->call);
    encode_integer(encoder, KEY_STEP, op->step);
    encode_integer(encoder, KEY_RANK, op->rank);
    encode_integer(encoder, KEY_GRAPH, op->graph);
    encode_integer(encoder, KEY_THREAD, (int64_t)op->thread);
    encode_integer(encoder, KEY_FLAGS, op->flags);
    encode_integer(encoder, KEY_TIME, op->host_begin);
    encode_map(encoder, KEY_ATTRIBUTES, &op->attributes);
    encode_text(encoder, KEY_FILE, op->file);
    encode_integer(encoder, KEY_LINE, op->line);
    encode_text(encoder, KEY_STACK, op->stack);
    if (op->launch != NULL)
        pack_launch(field(encoder, KEY_LAUNCH), op->launch);
    encode_text(encoder, KEY_GROUP, op->group);
    encode_integer(encoder, KEY_SEQUENCE, op->sequence);
    encode_integer(encoder, KEY_PEER, op->peer);
}

static int64_t
difference(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

void
encode_op_end(Encoder *encoder, const TspOp *op, int64_t recorded_begin)
{
    int64_t times[] = {difference(op->host_begin, recorded_begin),
                       difference(op->host_end, op->host_begin), op->device_begin, op->device_end};
    encode_begin(encoder, RECORD_OP_END);
    encode_integer(encoder, KEY_OP, (int64_t)op->id);
    pack_integers(field(encoder, KEY_TIMES), times, op->device_end != 0 ? 4 : 2);
}

static void
pack_summary(msgpack_packer *packer, const TspSummary *s)
{
    gboolean has_integers = s->integer_min != 0 || s->integer_max != 0;
    gboolean has_tail = has_integers || s->nan + s->pos_inf + s->neg_inf > 0;
    msgpack_pack_array(packer, has_tail ? SUMMARY_ITEMS : SUMMARY_FIRST_NAN);
    const uint64_t counts[] = {s->parts & TSP_SUMMARY_BASIC,
                               s->nan,
                               s->pos_inf,
                               s->neg_inf,
                               s->zero,
                               s->negative,
                               s->positive,
                               s->subnormal};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        msgpack_pack_uint64(packer, counts[i]);
    const double reals[] = {s->min, s->max, s->mean, s->std, s->abs_mean, s->l2};
    for (size_t i = 0; i < G_N_ELEMENTS(reals); i++)
        pack_real(packer, reals[i]);
    const int64_t tail[] = {s->first_nan, s->first_pos_inf, s->first_neg_inf, s->integer_min,
                            s->integer_max};
    for (size_t i = 0; has_tail && i < G_N_ELEMENTS(tail); i++)
        msgpack_pack_int64(packer, tail[i]);
}

/* Lanes are rounded to f32 where the elements are no finer, and the lanes fit. */
static void
encode_sketch(Encoder *encoder, const TspSketch *sketch, TspDtype dtype)
{
    gboolean is_wide =
        !(dtype == TSP_C64 || (dtype >= TSP_F16 && dtype != TSP_F64 && dtype != TSP_C128));
    uint64_t mask = 0;
    for (int lane = 0; lane < TSP_SKETCH_LANES; lane++) {
        double size = fabs(sketch->lanes[lane]);
        mask |= (uint64_t)(size != 0) << lane;
        is_wide |= size != 0 && !(size >= FLT_MIN && size <= FLT_MAX);
    }
    unsigned char bytes[SKETCH_HEAD_BYTES + sizeof sketch->lanes];
    bytes[0] = (unsigned char)sketch->version;
    bytes[1] = is_wide ? sizeof(double) : sizeof(float);
    memcpy(bytes + 2, &(uint64_t){GUINT64_TO_LE(mask)}, sizeof mask);
    size_t size = SKETCH_HEAD_BYTES;
    for (; mask != 0; mask &= mask - 1, size += bytes[1]) {
        union {
            double wide;
            float narrow;
            uint64_t wide_bits;
            uint32_t narrow_bits;
        } lane = {sketch->lanes[__builtin_ctzll(mask)]};
        if (is_wide) {
            memcpy(bytes + size, &(uint64_t){GUINT64_TO_LE(lane.wide_bits)}, sizeof(double));
        } else {
            lane.narrow = (float)lane.wide;
            memcpy(bytes + size, &(uint32_t){GUINT32_TO_LE(lane.narrow_bits)}, sizeof(float));
        }
    }
    encode_bytes(encoder, KEY_SKETCH, bytes, size);
}

void
encode_tensor(Encoder *encoder, const TspTensor *tensor, const TspSummary *summary)
{
    const TspView *view = &tensor->view;
    encode_begin(encoder, RECORD_TENSOR);
    encode_integer(encoder, KEY_OP, (int64_t)tensor->op->id);
    encode_text(encoder, KEY_NAME, tensor->name);
    encode_integer(encoder, KEY_DIRECTION, tensor->direction);
    encode_integer(encoder, KEY_SLOT, tensor->slot);
    encode_integer(encoder, KEY_DTYPE, view->dtype);
    encode_text(encoder, KEY_TYPE, tensor->dtype_name);
    pack_integers(field(encoder, KEY_SHAPE), view->shape, view->ndim);
    const int64_t *strides = tensor->original_strides ?: view->strides;
    if (strides != NULL)
        pack_integers(field(encoder, KEY_STRIDES), strides, view->ndim);
    encode_text(encoder, KEY_DEVICE, tensor->device);
    encode_integer(encoder, KEY_FLAGS, tensor->flags);
    encode_map(encoder, KEY_ATTRIBUTES, &tensor->attributes);
    int64_t identity[] = {(int64_t)tensor->memory_id, (int64_t)tensor->version,
                          (int64_t)tensor->view_id};
    if (tensor->memory_id != 0)
        pack_integers(field(encoder, KEY_IDENTITY), identity, tensor->view_id != 0 ? 3 : 2);
    if (summary != NULL)
        pack_summary(field(encoder, KEY_SUMMARY), summary);
    if (summary != NULL && (summary->parts & TSP_SUMMARY_SKETCH))
        encode_sketch(encoder, summary->sketch, view->dtype);
}

static void
encode_memory(Encoder *encoder, const TspMemory *memory)
{
    encode_begin(encoder, RECORD_MEMORY);
    encode_integer(encoder, KEY_TYPE, memory->action);
    encode_text(encoder, KEY_DEVICE, memory->device);
    encode_text(encoder, KEY_KIND, memory->kind);
    encode_integer(encoder, KEY_TIME, memory->time);
    encode_integer(encoder, KEY_ID, (int64_t)memory->memory_id);
    encode_integer(encoder, KEY_ADDRESS, (int64_t)memory->address);
    encode_integer(encoder, KEY_BYTES, (int64_t)memory->bytes);
    encode_integer(encoder, KEY_ALLOCATED, (int64_t)memory->allocated);
    encode_integer(encoder, KEY_RESERVED, (int64_t)memory->reserved);
    encode_integer(encoder, KEY_STEP, memory->step);
    encode_integer(encoder, KEY_RANK, memory->rank);
}

static void
encode_finding(Encoder *encoder, const TspFinding *finding)
{
    encode_begin(encoder, RECORD_FINDING);
    encode_integer(encoder, KEY_ID, (int64_t)finding->id);
    encode_integer(encoder, KEY_CAUSE, (int64_t)finding->cause);
    encode_text(encoder, KEY_PLUGIN, finding->plugin);
    encode_text(encoder, KEY_KIND, finding->kind);
    encode_integer(encoder, KEY_SEVERITY, finding->severity);
    encode_integer(encoder, KEY_FLAGS, finding->flags & TSP_FINDING_PROVISIONAL);
    encode_text(encoder, KEY_MESSAGE, finding->message);
    encode_text(encoder, KEY_TENSOR, finding->tensor);
    encode_map(encoder, KEY_ATTRIBUTES, &finding->details);
    if (finding->index != NULL)
        pack_integers(field(encoder, KEY_INDEX), finding->index, finding->index_ndim);
    /* Its op may have ended, or be one of a reference. */
    if (finding->op != NULL) {
        encode_text(encoder, KEY_NAME, finding->op->name);
        encode_integer(encoder, KEY_STEP, finding->op->step);
    }
}

gboolean
encode_event(Encoder *encoder, const TspEvent *event)
{
    switch (event->type) {
    case TSP_EVENT_MEMORY:
        encode_memory(encoder, event->memory);
        return TRUE;
    case TSP_EVENT_FINDING:
        encode_finding(encoder, event->finding);
        return TRUE;
    case TSP_EVENT_MEASUREMENT:
        encode_begin(encoder, RECORD_MEASUREMENT);
        encode_text(encoder, KEY_NAME, event->measurement->name);
        encode_text(encoder, KEY_PLUGIN, event->measurement->plugin);
        encode_text(encoder, KEY_TENSOR, event->measurement->tensor);
        encode_map(encoder, KEY_ATTRIBUTES, &event->measurement->values);
        return TRUE;
    case TSP_EVENT_DEVICE:
        encode_begin(encoder, RECORD_DEVICE);
        encode_text(encoder, KEY_NAME, event->device->name);
        encode_text(encoder, KEY_PLUGIN, event->device->backend);
        encode_map(encoder, KEY_ATTRIBUTES, &event->device->properties);
        return TRUE;
    case TSP_EVENT_ARTIFACT:
        encode_begin(encoder, RECORD_ARTIFACT);
        encode_text(encoder, KEY_NAME, event->artifact->name);
        encode_text(encoder, KEY_KIND, event->artifact->kind);
        encode_bytes(encoder, KEY_DATA, event->artifact->data, event->artifact->size);
        return TRUE;
    default:
        return FALSE;
    }
}
