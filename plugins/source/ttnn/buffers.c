#include "plugins/source/ttnn/buffers.h"

#include <inttypes.h>

enum {
    RANK_SHIFT = 48
};

typedef struct {
    BufferPlace place;
    uint64_t id, bytes;
    /* The latest operations that had it in their snapshot, read it, and made it. */
    uint64_t seen, read, made;
} LiveBuffer;

struct Buffers {
    Report *report;
    Rows *rows;
    GHashTable *live;         /* LiveBuffer, by place. */
    GArray *added, *released; /* LiveBuffer: what has not been emitted. */
    uint64_t count, turn;
};

static guint
hash_place(const void *key)
{
    const BufferPlace *place = key;
    uint64_t mixed = (uint64_t)place->address + ((uint64_t)place->device * 8 + place->type) * 8191;
    return (guint)(mixed * 0x9e3779b97f4a7c15U >> 32);
}

static gboolean
places_equal(const void *a, const void *b)
{
    const BufferPlace *left = a, *right = b;
    return left->address == right->address && left->device == right->device &&
           left->type == right->type;
}

Buffers *
buffers_new(Report *report)
{
    Buffers buffers = {report, rows_new(report, TABLE_BUFFERS, NULL),
                       g_hash_table_new_full(hash_place, places_equal, g_free, NULL),
                       g_array_new(FALSE, FALSE, sizeof(LiveBuffer)),
                       g_array_new(FALSE, FALSE, sizeof(LiveBuffer))};
    return g_memdup2(&buffers, sizeof buffers);
}

void
buffers_free(Buffers *buffers)
{
    rows_free(buffers->rows);
    g_hash_table_unref(buffers->live);
    g_array_unref(buffers->added);
    g_array_unref(buffers->released);
    g_free(buffers);
}

int
buffers_type_in(const Rows *rows, int column)
{
    TspValue cell = rows_cell(rows, column);
    return cell.type == TSP_VALUE_INT ? (int)CLAMP(cell.integer, -1, G_MAXINT)
                                      : ttnn_buffer_type(cell.text);
}

Word
buffers_device_name(int64_t device)
{
    Word name;
    g_snprintf(name.text, sizeof name.text, "tt%" PRId64, device);
    return name;
}

static void
allocate(Buffers *buffers, LiveBuffer *buffer, uint64_t bytes)
{
    if (buffer->id != 0)
        g_array_append_val(buffers->released, *buffer);
    buffer->id = (uint64_t)buffers->report->rank << RANK_SHIFT | ++buffers->count;
    buffer->bytes = bytes;
    buffer->made = buffers->turn;
    g_array_append_val(buffers->added, *buffer);
}

static gboolean
release_if_gone(void *key, G_GNUC_UNUSED void *value, void *context)
{
    Buffers *buffers = context;
    const LiveBuffer *buffer = key;
    if (buffer->seen != buffers->turn)
        g_array_append_val(buffers->released, *buffer);
    return buffer->seen != buffers->turn;
}

static void
take_row(Buffers *buffers, const Rows *rows)
{
    BufferPlace place = {rows_integer(rows, PLACE_DEVICE), rows_integer(rows, PLACE_ADDRESS),
                         buffers_type_in(rows, BUFFER_TYPE)};
    TspValue size = rows_cell(rows, BUFFER_SIZE);
    if (size.type != TSP_VALUE_INT || size.integer < 0 || place.address < 0) {
        report_warn(buffers->report, "a buffer with no valid size or address is left out");
        return;
    }
    LiveBuffer *buffer = g_hash_table_lookup(buffers->live, &place);
    if (buffer == NULL)
        g_hash_table_add(buffers->live, buffer = g_memdup2(&(LiveBuffer){place}, sizeof *buffer));
    if (buffer->seen != buffers->turn &&
        (buffer->id == 0 || buffer->bytes != (uint64_t)size.integer))
        allocate(buffers, buffer, (uint64_t)size.integer);
    buffer->seen = buffers->turn;
}

void
buffers_read(Buffers *buffers, int64_t operation, gboolean is_deallocation)
{
    gboolean has_rows = FALSE;
    buffers->turn++;
    for (rows_seek(buffers->rows, operation); rows_next(buffers->rows); has_rows = TRUE)
        take_row(buffers, buffers->rows);
    /* Except after a deallocation, no rows means that no snapshot was taken. */
    if (has_rows || is_deallocation)
        g_hash_table_foreach_remove(buffers->live, release_if_gone, buffers);
}

uint64_t
buffers_claim_input(Buffers *buffers, BufferPlace place)
{
    for (guint i = 0; i < buffers->released->len; i++) {
        const LiveBuffer *gone = &g_array_index(buffers->released, LiveBuffer, i);
        if (places_equal(&gone->place, &place))
            return gone->id;
    }
    LiveBuffer *buffer = g_hash_table_lookup(buffers->live, &place);
    if (buffer != NULL)
        buffer->read = buffers->turn;
    return buffer != NULL ? buffer->id : 0;
}

uint64_t
buffers_claim_output(Buffers *buffers, BufferPlace place, gboolean is_new)
{
    LiveBuffer *buffer = g_hash_table_lookup(buffers->live, &place);
    if (buffer == NULL)
        return 0;
    /* If it is no view of an input, the buffer was freed and another like it took its place. */
    if (is_new && buffer->made != buffers->turn && buffer->read != buffers->turn)
        allocate(buffers, buffer, buffer->bytes);
    return buffer->id;
}

static int
compare_ages(const void *a, const void *b)
{
    uint64_t left = ((const LiveBuffer *)a)->id, right = ((const LiveBuffer *)b)->id;
    return (left > right) - (left < right);
}

static int
emit_all(const TspHost *host, GArray *changed, const TspOp *op, TspMemory memory)
{
    g_array_sort(changed, compare_ages);
    for (guint i = 0; i < changed->len; i++) {
        const LiveBuffer *buffer = &g_array_index(changed, LiveBuffer, i);
        Word device = buffers_device_name(buffer->place.device);
        memory.device = device.text;
        memory.kind = ttnn_buffer_kind(buffer->place.type);
        memory.memory_id = buffer->id;
        memory.address = (uint64_t)buffer->place.address;
        memory.bytes = buffer->bytes;
        if (host->emit(host, &(TspEvent){TSP_EVENT_MEMORY, op, .memory = &memory}) < 0)
            return -1;
    }
    g_array_set_size(changed, 0);
    return 0;
}

/* Releases go first, so that the peak is that of a snapshot and no two buffers overlap. */
int
buffers_emit(Buffers *buffers, const TspOp *op, int64_t time)
{
    const TspHost *host = buffers->report->host;
    return emit_all(host, buffers->released, op,
                    (TspMemory){TSP_MEMORY_RELEASE, .time = time, .rank = op->rank})
               ?: emit_all(host, buffers->added, op,
                           (TspMemory){TSP_MEMORY_ALLOCATE, .time = time, .rank = op->rank});
}
