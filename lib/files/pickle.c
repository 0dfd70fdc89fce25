/* The opcodes are those that Python's pickletools module describes. */
#include "lib/files/pickle.h"

#include <inttypes.h>

enum {
    NEWEST_PROTOCOL = 5,
    MOST_MEMORY = 256 << 20,
    MOST_OPCODES = 50000000,
    LONGEST_TEXT = 1024, /* Of a text that is kept in memory. */
    LONGEST_BYTES = 64,
    FIRST_CHUNK = 2 << 10,
    LARGEST_CHUNK = 1 << 20,
    FIRST_READ = 128,
    LARGEST_READ = 32 << 10
};

typedef struct {
    Pickle *pickle;
    GError *error; /* Once set, every step does nothing and returns zeros or None. */
    uint64_t at;
    PyObject stack, memo, marks;
    uint64_t memoized;

    char *free_memory;
    size_t free_size, memory_used;

    unsigned char *buffer;
    uint64_t buffer_start, buffer_end;
    size_t next_read;
} Unpickler;

/* Never written to, since it has no items and is never marked. */
static const PyObject none = {.type = PY_NONE, .text = ""};
#define NONE ((PyObject *)&none)

#define stop(unpickler, ...)                                                                       \
    (void)((unpickler)->error != NULL || refuse(&(unpickler)->error, __VA_ARGS__))

static void
malformed(Unpickler *unpickler, const char *what)
{
    stop(unpickler, "the pickle is malformed near byte %" PRIu64 ": %s", unpickler->at, what);
}

static void
fail_limit(Unpickler *unpickler, const char *subject, int limit, const char *unit)
{
    if (unpickler->error == NULL)
        (void)refuse_excess(&unpickler->error, "%s over the limit of %d %s", subject, limit, unit);
}

static void *
allocate(Unpickler *unpickler, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size > unpickler->free_size) {
        size_t chunk_size = MAX(size, CLAMP(unpickler->memory_used, FIRST_CHUNK, LARGEST_CHUNK));
        if (chunk_size > MOST_MEMORY - unpickler->memory_used) {
            fail_limit(unpickler, "the pickle's objects are", MOST_MEMORY >> 20, "MiB");
            return NULL;
        }
        char *chunk = g_try_malloc0(chunk_size);
        if (chunk == NULL) {
            stop(unpickler, "there is not enough memory for the pickle's objects");
            return NULL;
        }
        g_ptr_array_add(unpickler->pickle->chunks, chunk);
        unpickler->memory_used += chunk_size;
        if (chunk_size == size)
            return chunk;
        unpickler->free_memory = chunk;
        unpickler->free_size = chunk_size;
    }
    unpickler->free_size -= size;
    return unpickler->free_memory + unpickler->free_size;
}

static gboolean
reserve(Unpickler *unpickler, PyObject *object, uint64_t count)
{
    if (count <= object->capacity)
        return TRUE;
    uint64_t capacity = MAX(count, 2 * object->capacity);
    PyObject **items = allocate(unpickler, capacity * sizeof *items);
    if (items == NULL)
        return FALSE;
    if (object->count > 0)
        memcpy(items, object->items, object->count * sizeof *items);
    object->items = items;
    object->capacity = capacity;
    return TRUE;
}

static void
append(Unpickler *unpickler, PyObject *object, PyObject *const *items, size_t count)
{
    if (unpickler->error == NULL && count > 0 &&
        reserve(unpickler, object, object->count + count)) {
        memcpy(object->items + object->count, items, count * sizeof *items);
        object->count += count;
    }
}

static PyObject *
make(Unpickler *unpickler, PyObject value)
{
    PyObject *object = unpickler->error == NULL ? allocate(unpickler, sizeof *object) : NULL;
    if (object == NULL)
        return NONE;
    *object = value;
    object->text = value.text ?: "";
    return object;
}

static void
push(Unpickler *unpickler, PyObject *object)
{
    append(unpickler, &unpickler->stack, &object, 1);
}

static void
push_new(Unpickler *unpickler, PyObject value)
{
    push(unpickler, make(unpickler, value));
}

/* The marks are heights of the stack, stored in the place of pointers. */
static size_t
latest_mark(const Unpickler *unpickler)
{
    const PyObject *marks = &unpickler->marks;
    return marks->count > 0 ? GPOINTER_TO_SIZE(marks->items[marks->count - 1]) : 0;
}

/* The items stay valid until the next push. NULL if there are none. */
static PyObject **
pop(Unpickler *unpickler, size_t count)
{
    if (count > unpickler->stack.count - latest_mark(unpickler))
        malformed(unpickler, "an opcode lacks its operands");
    if (unpickler->error != NULL || count == 0)
        return NULL;
    unpickler->stack.count -= count;
    return unpickler->stack.items + unpickler->stack.count;
}

static PyObject *
pop_one(Unpickler *unpickler)
{
    PyObject **items = pop(unpickler, 1);
    return items != NULL ? items[0] : NONE;
}

static PyObject *
top(Unpickler *unpickler)
{
    PyObject *object = pop_one(unpickler);
    push(unpickler, object);
    return object;
}

/* Takes the latest mark away, and returns how many objects are above it. */
static size_t
unmark(Unpickler *unpickler)
{
    size_t count = unpickler->stack.count - latest_mark(unpickler);
    if (unpickler->marks.count == 0)
        malformed(unpickler, "an opcode lacks its mark");
    else
        unpickler->marks.count--;
    return count;
}

static gboolean
has_left(Unpickler *unpickler, uint64_t size)
{
    if (unpickler->error == NULL && size > blob_size(unpickler->pickle->blob) - unpickler->at)
        (void)refuse_truncated(&unpickler->error, "the pickle ends before it is complete");
    return unpickler->error == NULL;
}

/* At most LONGEST_TEXT bytes. Reads start small, and grow while no values are being skipped. */
static const unsigned char *
take(Unpickler *unpickler, size_t size)
{
    static const unsigned char zeros[LONGEST_TEXT];
    if (!has_left(unpickler, size))
        return zeros;
    if (unpickler->at + size > unpickler->buffer_end) {
        Blob *blob = unpickler->pickle->blob;
        unpickler->next_read = unpickler->at > unpickler->buffer_end
                                   ? FIRST_READ
                                   : CLAMP(2 * unpickler->next_read, FIRST_READ, LARGEST_READ);
        /* Keep the unread bytes, because seeking back in a compressed blob is slow. */
        size_t kept = unpickler->buffer_end - MIN(unpickler->at, unpickler->buffer_end);
        size_t length = MIN(MAX(size, unpickler->next_read), blob_size(blob) - unpickler->at);
        if (kept > 0)
            memmove(unpickler->buffer,
                    unpickler->buffer + (unpickler->at - unpickler->buffer_start), kept);
        if (!blob_get(blob, unpickler->at + kept, length - kept, unpickler->buffer + kept,
                      "the pickle", &unpickler->error))
            return zeros;
        unpickler->buffer_start = unpickler->at;
        unpickler->buffer_end = unpickler->at + length;
    }
    unpickler->at += size;
    return unpickler->buffer + (unpickler->at - size - unpickler->buffer_start);
}

static uint64_t
take_number(Unpickler *unpickler, size_t width)
{
    return little_endian(take(unpickler, width), width);
}

static void
skip(Unpickler *unpickler, uint64_t size)
{
    if (has_left(unpickler, size))
        unpickler->at += size;
}

static const char *
keep_text(Unpickler *unpickler, const void *bytes, size_t size)
{
    char *text = allocate(unpickler, size + 1);
    return text != NULL ? memcpy(text, bytes, size) : "";
}

static const char *
take_line(Unpickler *unpickler)
{
    char line[LONGEST_TEXT];
    size_t size = 0;
    while (unpickler->error == NULL && (line[size] = (char)*take(unpickler, 1)) != '\n') {
        if (++size == sizeof line)
            malformed(unpickler, "a name does not end");
    }
    return keep_text(unpickler, line, size);
}

static void
push_string(Unpickler *unpickler, PyType type, size_t width, size_t most_kept)
{
    PyObject string = {.type = type, .size = take_number(unpickler, width)};
    string.offset = unpickler->at;
    size_t kept = MIN(string.size, most_kept);
    if (has_left(unpickler, string.size))
        string.text = keep_text(unpickler, take(unpickler, kept), kept);
    skip(unpickler, string.size - kept);
    push_new(unpickler, string);
}

static void
push_signed(Unpickler *unpickler, uint64_t width)
{
    if (width > 8) {
        skip(unpickler, width);
        push_new(unpickler, (PyObject){.type = PY_OTHER});
        return;
    }
    uint64_t sign = width > 0 ? (uint64_t)1 << (8 * width - 1) : 0;
    uint64_t bits = (take_number(unpickler, width) ^ sign) - sign;
    push_new(unpickler, (PyObject){.type = PY_INT, .integer = (int64_t)bits});
}

static void
push_real(Unpickler *unpickler)
{
    uint64_t bits = GUINT64_SWAP_LE_BE(take_number(unpickler, 8));
    PyObject real = {.type = PY_REAL};
    memcpy(&real.real, &bits, sizeof bits);
    push_new(unpickler, real);
}

static PyObject *
make_global(Unpickler *unpickler, const char *module, const char *name)
{
    g_autofree char *joined = g_strconcat(module, ".", name, NULL);
    return make(unpickler, (PyObject){.type = PY_GLOBAL,
                                      .text = keep_text(unpickler, joined, strlen(joined))});
}

/* Replaces the top `count` objects with one that holds them. */
static PyObject *
gather(Unpickler *unpickler, PyType type, size_t count)
{
    PyObject *object = make(unpickler, (PyObject){.type = type});
    append(unpickler, object, pop(unpickler, count), count);
    push(unpickler, object);
    return object;
}

static void
push_call(Unpickler *unpickler)
{
    for (int i = CALL_STATE; i < CALL_ITEMS; i++)
        push(unpickler, NONE);
    gather(unpickler, PY_CALL, CALL_ITEMS);
}

/* Moves the top `count` objects into the list or the dict below them. */
static void
extend(Unpickler *unpickler, PyType type, size_t count)
{
    PyObject **items = pop(unpickler, count), *target = top(unpickler);
    if (unpickler->error == NULL && target->type == PY_CALL) {
        PyObject **slot = &target->items[type == PY_LIST ? CALL_APPENDED : CALL_ASSIGNED];
        if (*slot == NONE)
            *slot = make(unpickler, (PyObject){.type = type});
        target = *slot;
    }
    if (target->type != type || (type == PY_DICT && count % 2 != 0))
        malformed(unpickler, "items are added to what cannot take them");
    append(unpickler, target, items, count);
}

static void
build(Unpickler *unpickler)
{
    PyObject *state = pop_one(unpickler), *target = top(unpickler);
    if (target->type != PY_CALL)
        malformed(unpickler, "what is no object is given a state");
    /* The array's values follow here as raw bytes, not as opcodes. */
    else if (g_str_has_prefix(py_called(target), "joblib.numpy_pickle"))
        stop(unpickler, "joblib's arrays are not read; save them as .npz, or --ignore the file");
    else
        target->items[CALL_STATE] = state;
}

static void
memoize(Unpickler *unpickler, uint64_t index)
{
    PyObject *memo = &unpickler->memo, *object = top(unpickler);
    if (unpickler->error != NULL || !reserve(unpickler, memo, index + 1))
        return;
    memo->count = MAX(memo->count, index + 1);
    unpickler->memoized += memo->items[index] == NULL;
    memo->items[index] = object;
}

static void
push_memoized(Unpickler *unpickler, uint64_t index)
{
    if (index >= unpickler->memo.count || unpickler->memo.items[index] == NULL)
        malformed(unpickler, "it refers to an object that it has not made");
    else
        push(unpickler, unpickler->memo.items[index]);
}

static gboolean
step_scalar(Unpickler *unpickler, unsigned char opcode)
{
    switch (opcode) {
    case 'N':
        push(unpickler, NONE);
        return TRUE;
    case 0x88: /* NEWTRUE */
    case 0x89: /* NEWFALSE */
        push_new(unpickler, (PyObject){.type = PY_BOOL, .integer = opcode == 0x88});
        return TRUE;
    case 'K': /* BININT1 */
    case 'M': /* BININT2 */
        push_new(unpickler,
                 (PyObject){.type = PY_INT,
                            .integer = (int64_t)take_number(unpickler, 1 + (opcode == 'M'))});
        return TRUE;
    case 'J': /* BININT */
        push_signed(unpickler, 4);
        return TRUE;
    case 0x8A: /* LONG1 */
    case 0x8B: /* LONG4 */
        push_signed(unpickler, take_number(unpickler, opcode == 0x8A ? 1 : 4));
        return TRUE;
    case 'I': /* INT, which Python 2 uses past 32 bits */
        push_new(unpickler, (PyObject){.type = PY_INT,
                                       .integer = g_ascii_strtoll(take_line(unpickler), NULL, 10)});
        return TRUE;
    case 'G': /* BINFLOAT */
        push_real(unpickler);
        return TRUE;
    case 0x8C: /* SHORT_BINUNICODE */
    case 'X':  /* BINUNICODE */
    case 0x8D: /* BINUNICODE8 */
        push_string(unpickler, PY_TEXT, opcode == 0x8C ? 1 : opcode == 'X' ? 4 : 8, LONGEST_TEXT);
        return TRUE;
    case 'U': /* SHORT_BINSTRING */
        push_string(unpickler, PY_BYTES, 1, LONGEST_TEXT);
        return TRUE;
    case 'C':  /* SHORT_BINBYTES */
    case 'T':  /* BINSTRING */
    case 'B':  /* BINBYTES */
    case 0x8E: /* BINBYTES8 */
    case 0x96: /* BYTEARRAY8 */
        push_string(unpickler, PY_BYTES, opcode == 'C' ? 1 : opcode < 0x80 ? 4 : 8, LONGEST_BYTES);
        return TRUE;
    case 0x82: /* EXT1 */
    case 0x83: /* EXT2 */
    case 0x84: /* EXT4 */
    case 0x97: /* NEXT_BUFFER */
        skip(unpickler, opcode == 0x97 ? 0 : 1u << (opcode - 0x82));
        push_new(unpickler, (PyObject){.type = PY_OTHER});
        return TRUE;
    default:
        return FALSE;
    }
}

static gboolean
step_container(Unpickler *unpickler, unsigned char opcode)
{
    switch (opcode) {
    case ')':  /* EMPTY_TUPLE */
    case 0x85: /* TUPLE1 */
    case 0x86: /* TUPLE2 */
    case 0x87: /* TUPLE3 */
        gather(unpickler, PY_TUPLE, opcode == ')' ? 0 : opcode - 0x84);
        return TRUE;
    case 't':  /* TUPLE */
    case 'l':  /* LIST */
    case 0x91: /* FROZENSET */
        gather(unpickler, opcode == 't' ? PY_TUPLE : PY_LIST, unmark(unpickler));
        return TRUE;
    case ']':  /* EMPTY_LIST */
    case 0x8F: /* EMPTY_SET */
    case '}':  /* EMPTY_DICT */
        gather(unpickler, opcode == '}' ? PY_DICT : PY_LIST, 0);
        return TRUE;
    case 'a':  /* APPEND */
    case 'e':  /* APPENDS */
    case 0x90: /* ADDITEMS */
        extend(unpickler, PY_LIST, opcode == 'a' ? 1 : unmark(unpickler));
        return TRUE;
    case 's': /* SETITEM */
    case 'u': /* SETITEMS */
        extend(unpickler, PY_DICT, opcode == 's' ? 2 : unmark(unpickler));
        return TRUE;
    default:
        return FALSE;
    }
}

static gboolean
step_object(Unpickler *unpickler, unsigned char opcode)
{
    switch (opcode) {
    case 'c': { /* GLOBAL */
        const char *module = take_line(unpickler);
        push(unpickler, make_global(unpickler, module, take_line(unpickler)));
        return TRUE;
    }
    case 0x93: { /* STACK_GLOBAL */
        const char *name = pop_one(unpickler)->text;
        push(unpickler, make_global(unpickler, pop_one(unpickler)->text, name));
        return TRUE;
    }
    case 'o': { /* OBJ, for Python 2's old-style classes */
        size_t count = unmark(unpickler);
        gather(unpickler, PY_TUPLE, MAX(count, 1) - 1);
        push_call(unpickler);
        return TRUE;
    }
    case 0x92: /* NEWOBJ_EX: the arguments become a pair of a tuple and a dict. */
        gather(unpickler, PY_TUPLE, 2);
        push_call(unpickler);
        return TRUE;
    case 'R':  /* REDUCE */
    case 0x81: /* NEWOBJ */
        push_call(unpickler);
        return TRUE;
    case 'b': /* BUILD */
        build(unpickler);
        return TRUE;
    case 'Q': /* BINPERSID */
        g_ptr_array_add(unpickler->pickle->persistent, gather(unpickler, PY_PERSISTENT, 1));
        return TRUE;
    default:
        return FALSE;
    }
}

static gboolean
step_control(Unpickler *unpickler, unsigned char opcode)
{
    switch (opcode) {
    case 0x80: /* PROTO */
        if (take_number(unpickler, 1) > NEWEST_PROTOCOL)
            stop(unpickler, "the pickle's protocol is newer than %d", NEWEST_PROTOCOL);
        return TRUE;
    case 0x95: /* FRAME */
        skip(unpickler, 8);
        return TRUE;
    case '(': /* MARK */
        append(unpickler, &unpickler->marks,
               &(PyObject *){GSIZE_TO_POINTER(unpickler->stack.count)}, 1);
        return TRUE;
    case '0': /* POP */
    case '1': /* POP_MARK */
        pop(unpickler, opcode == '0' ? 1 : unmark(unpickler));
        return TRUE;
    case '2': /* DUP */
        push(unpickler, top(unpickler));
        return TRUE;
    case 'q': /* BINPUT */
    case 'r': /* LONG_BINPUT */
        memoize(unpickler, take_number(unpickler, opcode == 'q' ? 1 : 4));
        return TRUE;
    case 0x94: /* MEMOIZE */
        memoize(unpickler, unpickler->memoized);
        return TRUE;
    case 'h': /* BINGET */
    case 'j': /* LONG_BINGET */
        push_memoized(unpickler, take_number(unpickler, opcode == 'h' ? 1 : 4));
        return TRUE;
    case 0x98: /* READONLY_BUFFER */
        return TRUE;
    default:
        return FALSE;
    }
}

Pickle *
pickle_read(Blob *blob, uint64_t offset, GError **error)
{
    g_autoptr(Pickle) pickle = g_new(Pickle, 1);
    *pickle = (Pickle){.blob = blob_ref(blob),
                       .persistent = g_ptr_array_new(),
                       .chunks = g_ptr_array_new_with_free_func(g_free)};
    g_autofree unsigned char *buffer = g_malloc0(LARGEST_READ);
    Unpickler unpickler = {.pickle = pickle, .at = MIN(offset, blob_size(blob)), .buffer = buffer};

    for (uint64_t steps = 0; unpickler.error == NULL && pickle->root == NULL; steps++) {
        unsigned char opcode = *take(&unpickler, 1);
        if (opcode == '.')
            pickle->root = pop_one(&unpickler);
        else if (steps == MOST_OPCODES)
            fail_limit(&unpickler, "the pickle is", MOST_OPCODES, "opcodes");
        else if (!step_control(&unpickler, opcode) && !step_scalar(&unpickler, opcode) &&
                 !step_container(&unpickler, opcode) && !step_object(&unpickler, opcode))
            stop(&unpickler, "byte %" PRIu64 " is 0x%02x, no opcode of pickle protocols 2 to %d",
                 unpickler.at - 1, opcode, NEWEST_PROTOCOL);
    }
    pickle->end = unpickler.at;
    if (unpickler.error == NULL)
        return g_steal_pointer(&pickle);
    g_propagate_error(error, unpickler.error);
    return NULL;
}

void
pickle_free(Pickle *pickle)
{
    blob_unref(pickle->blob);
    g_ptr_array_unref(pickle->persistent);
    g_ptr_array_unref(pickle->chunks);
    g_free(pickle);
}

gboolean
pickle_starts_at(Blob *blob, uint64_t offset)
{
    unsigned char start[2];
    return blob_read(blob, offset, sizeof start, start) == 0 && start[0] == 0x80 && start[1] >= 2 &&
           start[1] <= NEWEST_PROTOCOL;
}

PyObject *
py_item(const PyObject *object, size_t index)
{
    return index < object->count ? object->items[index] : NONE;
}

const PyObject *
py_pairs(const PyObject *object)
{
    const PyObject *pairs = object->type == PY_CALL ? object->items[CALL_ASSIGNED] : object;
    return pairs->type == PY_DICT ? pairs : NULL;
}

PyObject *
py_get(const PyObject *dict, const char *key)
{
    const PyObject *pairs = py_pairs(dict);
    for (size_t i = 0; pairs != NULL && i < pairs->count; i += 2) {
        if (g_str_equal(pairs->items[i]->text, key))
            return pairs->items[i + 1];
    }
    return NONE;
}

const char *
py_called(const PyObject *object)
{
    const PyObject *function = object->type == PY_CALL ? object->items[CALL_FUNCTION] : NONE;
    return function->type == PY_GLOBAL ? function->text : "";
}
