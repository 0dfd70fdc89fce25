/* The opcodes are those that Python's pickletools module describes. */
#include "lib/files/pickle.h"

#include <inttypes.h>

enum {
    NEWEST_PROTOCOL = 5,
    MOST_MEMORY = 256 << 20,
    MOST_OPCODES = 50000000,
    LONGEST_TEXT = 1024, /* That is kept in memory. */
    LONGEST_BYTES = 64,
    FIRST_CHUNK = 2 << 10,
    LARGEST_CHUNK = 1 << 20,
    FIRST_READ = 128,
    LARGEST_READ = 32 << 10
};

typedef struct {
    Pickle *pickle;
    GError *error; /* Once it is set, every step does nothing, and gives zeros or None. */
    uint64_t at;
    PyObject stack, memo, marks;
    uint64_t memoized;

    char *free_memory;
    size_t free_size, memory_used;

    unsigned char *buffer;
    uint64_t buffer_start, buffer_end;
    size_t next_read;
} Machine;

/* Never written to, having no items and nothing to mark. */
static const PyObject none = {.type = PY_NONE, .text = ""};
#define NONE ((PyObject *)&none)

#define stop(machine, ...)                                                                         \
    (void)((machine)->error != NULL || refuse(&(machine)->error, __VA_ARGS__))

static void
malformed(Machine *machine, const char *what)
{
    stop(machine, "the pickle is malformed near byte %" PRIu64 ": %s", machine->at, what);
}

static void
exceed(Machine *machine, const char *subject, int limit, const char *unit)
{
    if (machine->error == NULL)
        (void)refuse_excess(&machine->error, "%s over the limit of %d %s", subject, limit, unit);
}

static void *
allocate(Machine *machine, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size > machine->free_size) {
        size_t chunk_size = MAX(size, CLAMP(machine->memory_used, FIRST_CHUNK, LARGEST_CHUNK));
        if (chunk_size > MOST_MEMORY - machine->memory_used) {
            exceed(machine, "the pickle's objects are", MOST_MEMORY >> 20, "MiB");
            return NULL;
        }
        char *chunk = g_try_malloc0(chunk_size);
        if (chunk == NULL) {
            stop(machine, "there is not enough memory for the pickle's objects");
            return NULL;
        }
        g_ptr_array_add(machine->pickle->chunks, chunk);
        machine->memory_used += chunk_size;
        if (chunk_size == size)
            return chunk;
        machine->free_memory = chunk;
        machine->free_size = chunk_size;
    }
    machine->free_size -= size;
    return machine->free_memory + machine->free_size;
}

static gboolean
reserve(Machine *machine, PyObject *object, uint64_t count)
{
    if (count <= object->capacity)
        return TRUE;
    uint64_t capacity = MAX(count, 2 * object->capacity);
    PyObject **items = allocate(machine, capacity * sizeof *items);
    if (items == NULL)
        return FALSE;
    if (object->count > 0)
        memcpy(items, object->items, object->count * sizeof *items);
    object->items = items;
    object->capacity = capacity;
    return TRUE;
}

static void
append(Machine *machine, PyObject *object, PyObject *const *items, size_t count)
{
    if (machine->error == NULL && count > 0 && reserve(machine, object, object->count + count)) {
        memcpy(object->items + object->count, items, count * sizeof *items);
        object->count += count;
    }
}

static PyObject *
make(Machine *machine, PyObject value)
{
    PyObject *object = machine->error == NULL ? allocate(machine, sizeof *object) : NULL;
    if (object == NULL)
        return NONE;
    *object = value;
    object->text = value.text ?: "";
    return object;
}

static void
push(Machine *machine, PyObject *object)
{
    append(machine, &machine->stack, &object, 1);
}

static void
push_new(Machine *machine, PyObject value)
{
    push(machine, make(machine, value));
}

/* The marks are heights of the stack, stored in the place of pointers. */
static size_t
latest_mark(const Machine *machine)
{
    const PyObject *marks = &machine->marks;
    return marks->count > 0 ? GPOINTER_TO_SIZE(marks->items[marks->count - 1]) : 0;
}

/* The items stay valid until the next push. NULL if there are none. */
static PyObject **
pop(Machine *machine, size_t count)
{
    if (count > machine->stack.count - latest_mark(machine))
        malformed(machine, "an opcode lacks its operands");
    if (machine->error != NULL || count == 0)
        return NULL;
    machine->stack.count -= count;
    return machine->stack.items + machine->stack.count;
}

static PyObject *
pop_one(Machine *machine)
{
    PyObject **items = pop(machine, 1);
    return items != NULL ? items[0] : NONE;
}

static PyObject *
top(Machine *machine)
{
    PyObject *object = pop_one(machine);
    push(machine, object);
    return object;
}

/* Takes the latest mark away, and returns how many objects are above it. */
static size_t
unmark(Machine *machine)
{
    size_t count = machine->stack.count - latest_mark(machine);
    if (machine->marks.count == 0)
        malformed(machine, "an opcode lacks its mark");
    else
        machine->marks.count--;
    return count;
}

static gboolean
has_left(Machine *machine, uint64_t size)
{
    if (machine->error == NULL && size > blob_size(machine->pickle->blob) - machine->at)
        (void)refuse_truncated(&machine->error, "the pickle ends before it is complete");
    return machine->error == NULL;
}

/* At most LONGEST_TEXT bytes. Reads start small, and grow while no values are being skipped. */
static const unsigned char *
take(Machine *machine, size_t size)
{
    static const unsigned char zeros[LONGEST_TEXT];
    if (!has_left(machine, size))
        return zeros;
    if (machine->at + size > machine->buffer_end) {
        Blob *blob = machine->pickle->blob;
        machine->next_read = machine->at > machine->buffer_end
                                 ? FIRST_READ
                                 : CLAMP(2 * machine->next_read, FIRST_READ, LARGEST_READ);
        /* What is left is kept, because a compressed blob is slow to go back in. */
        size_t kept = machine->buffer_end - MIN(machine->at, machine->buffer_end);
        size_t length = MIN(MAX(size, machine->next_read), blob_size(blob) - machine->at);
        if (kept > 0)
            memmove(machine->buffer, machine->buffer + (machine->at - machine->buffer_start), kept);
        if (!blob_get(blob, machine->at + kept, length - kept, machine->buffer + kept, "the pickle",
                      &machine->error))
            return zeros;
        machine->buffer_start = machine->at;
        machine->buffer_end = machine->at + length;
    }
    machine->at += size;
    return machine->buffer + (machine->at - size - machine->buffer_start);
}

static uint64_t
take_number(Machine *machine, size_t width)
{
    return little_endian(take(machine, width), width);
}

static void
skip(Machine *machine, uint64_t size)
{
    if (has_left(machine, size))
        machine->at += size;
}

static const char *
keep_text(Machine *machine, const void *bytes, size_t size)
{
    char *text = allocate(machine, size + 1);
    return text != NULL ? memcpy(text, bytes, size) : "";
}

static const char *
take_line(Machine *machine)
{
    char line[LONGEST_TEXT];
    size_t size = 0;
    while (machine->error == NULL && (line[size] = (char)*take(machine, 1)) != '\n') {
        if (++size == sizeof line)
            malformed(machine, "a name does not end");
    }
    return keep_text(machine, line, size);
}

static void
push_string(Machine *machine, PyType type, size_t width, size_t most_kept)
{
    PyObject string = {.type = type, .size = take_number(machine, width)};
    string.offset = machine->at;
    size_t kept = MIN(string.size, most_kept);
    if (has_left(machine, string.size))
        string.text = keep_text(machine, take(machine, kept), kept);
    skip(machine, string.size - kept);
    push_new(machine, string);
}

static void
push_signed(Machine *machine, uint64_t width)
{
    if (width > 8) {
        skip(machine, width);
        push_new(machine, (PyObject){.type = PY_OTHER});
        return;
    }
    uint64_t sign = width > 0 ? (uint64_t)1 << (8 * width - 1) : 0;
    uint64_t bits = (take_number(machine, width) ^ sign) - sign;
    push_new(machine, (PyObject){.type = PY_INT, .integer = (int64_t)bits});
}

static void
push_real(Machine *machine)
{
    uint64_t bits = GUINT64_SWAP_LE_BE(take_number(machine, 8));
    PyObject real = {.type = PY_REAL};
    memcpy(&real.real, &bits, sizeof bits);
    push_new(machine, real);
}

static PyObject *
make_global(Machine *machine, const char *module, const char *name)
{
    g_autofree char *joined = g_strconcat(module, ".", name, NULL);
    return make(machine,
                (PyObject){.type = PY_GLOBAL, .text = keep_text(machine, joined, strlen(joined))});
}

/* Replaces the top `count` objects with one that holds them. */
static PyObject *
gather(Machine *machine, PyType type, size_t count)
{
    PyObject *object = make(machine, (PyObject){.type = type});
    append(machine, object, pop(machine, count), count);
    push(machine, object);
    return object;
}

static void
push_call(Machine *machine)
{
    for (int i = CALL_STATE; i < CALL_ITEMS; i++)
        push(machine, NONE);
    gather(machine, PY_CALL, CALL_ITEMS);
}

/* Moves the top `count` objects into the list or the dict below them. */
static void
extend(Machine *machine, PyType type, size_t count)
{
    PyObject **items = pop(machine, count), *target = top(machine);
    if (machine->error == NULL && target->type == PY_CALL) {
        PyObject **slot = &target->items[type == PY_LIST ? CALL_APPENDED : CALL_ASSIGNED];
        if (*slot == NONE)
            *slot = make(machine, (PyObject){.type = type});
        target = *slot;
    }
    if (target->type != type || (type == PY_DICT && count % 2 != 0))
        malformed(machine, "items are added to what cannot take them");
    append(machine, target, items, count);
}

static void
build(Machine *machine)
{
    PyObject *state = pop_one(machine), *target = top(machine);
    if (target->type != PY_CALL)
        malformed(machine, "what is no object is given a state");
    /* Its values follow here, as bytes that are no opcodes. */
    else if (g_str_has_prefix(py_called(target), "joblib.numpy_pickle"))
        stop(machine, "joblib's arrays are not read; save them as .npz, or --ignore the file");
    else
        target->items[CALL_STATE] = state;
}

static void
memoize(Machine *machine, uint64_t index)
{
    PyObject *memo = &machine->memo, *object = top(machine);
    if (machine->error != NULL || !reserve(machine, memo, index + 1))
        return;
    memo->count = MAX(memo->count, index + 1);
    machine->memoized += memo->items[index] == NULL;
    memo->items[index] = object;
}

static void
recall(Machine *machine, uint64_t index)
{
    if (index >= machine->memo.count || machine->memo.items[index] == NULL)
        malformed(machine, "it refers to an object that it has not made");
    else
        push(machine, machine->memo.items[index]);
}

static gboolean
step_scalar(Machine *machine, unsigned char opcode)
{
    switch (opcode) {
    case 'N':
        push(machine, NONE);
        return TRUE;
    case 0x88: /* NEWTRUE */
    case 0x89: /* NEWFALSE */
        push_new(machine, (PyObject){.type = PY_BOOL, .integer = opcode == 0x88});
        return TRUE;
    case 'K': /* BININT1 */
    case 'M': /* BININT2 */
        push_new(machine,
                 (PyObject){.type = PY_INT,
                            .integer = (int64_t)take_number(machine, 1 + (opcode == 'M'))});
        return TRUE;
    case 'J': /* BININT */
        push_signed(machine, 4);
        return TRUE;
    case 0x8A: /* LONG1 */
    case 0x8B: /* LONG4 */
        push_signed(machine, take_number(machine, opcode == 0x8A ? 1 : 4));
        return TRUE;
    case 'I': /* INT, which Python 2 uses past 32 bits */
        push_new(machine, (PyObject){.type = PY_INT,
                                     .integer = g_ascii_strtoll(take_line(machine), NULL, 10)});
        return TRUE;
    case 'G': /* BINFLOAT */
        push_real(machine);
        return TRUE;
    case 0x8C: /* SHORT_BINUNICODE */
    case 'X':  /* BINUNICODE */
    case 0x8D: /* BINUNICODE8 */
        push_string(machine, PY_TEXT, opcode == 0x8C ? 1 : opcode == 'X' ? 4 : 8, LONGEST_TEXT);
        return TRUE;
    case 'U': /* SHORT_BINSTRING */
        push_string(machine, PY_BYTES, 1, LONGEST_TEXT);
        return TRUE;
    case 'C':  /* SHORT_BINBYTES */
    case 'T':  /* BINSTRING */
    case 'B':  /* BINBYTES */
    case 0x8E: /* BINBYTES8 */
    case 0x96: /* BYTEARRAY8 */
        push_string(machine, PY_BYTES, opcode == 'C' ? 1 : opcode < 0x80 ? 4 : 8, LONGEST_BYTES);
        return TRUE;
    case 0x82: /* EXT1 */
    case 0x83: /* EXT2 */
    case 0x84: /* EXT4 */
    case 0x97: /* NEXT_BUFFER */
        skip(machine, opcode == 0x97 ? 0 : 1u << (opcode - 0x82));
        push_new(machine, (PyObject){.type = PY_OTHER});
        return TRUE;
    default:
        return FALSE;
    }
}

static gboolean
step_container(Machine *machine, unsigned char opcode)
{
    switch (opcode) {
    case ')':  /* EMPTY_TUPLE */
    case 0x85: /* TUPLE1 */
    case 0x86: /* TUPLE2 */
    case 0x87: /* TUPLE3 */
        gather(machine, PY_TUPLE, opcode == ')' ? 0 : opcode - 0x84);
        return TRUE;
    case 't':  /* TUPLE */
    case 'l':  /* LIST */
    case 0x91: /* FROZENSET */
        gather(machine, opcode == 't' ? PY_TUPLE : PY_LIST, unmark(machine));
        return TRUE;
    case ']':  /* EMPTY_LIST */
    case 0x8F: /* EMPTY_SET */
    case '}':  /* EMPTY_DICT */
        gather(machine, opcode == '}' ? PY_DICT : PY_LIST, 0);
        return TRUE;
    case 'a':  /* APPEND */
    case 'e':  /* APPENDS */
    case 0x90: /* ADDITEMS */
        extend(machine, PY_LIST, opcode == 'a' ? 1 : unmark(machine));
        return TRUE;
    case 's': /* SETITEM */
    case 'u': /* SETITEMS */
        extend(machine, PY_DICT, opcode == 's' ? 2 : unmark(machine));
        return TRUE;
    default:
        return FALSE;
    }
}

static gboolean
step_object(Machine *machine, unsigned char opcode)
{
    switch (opcode) {
    case 'c': { /* GLOBAL */
        const char *module = take_line(machine);
        push(machine, make_global(machine, module, take_line(machine)));
        return TRUE;
    }
    case 0x93: { /* STACK_GLOBAL */
        const char *name = pop_one(machine)->text;
        push(machine, make_global(machine, pop_one(machine)->text, name));
        return TRUE;
    }
    case 'o': { /* OBJ, for Python 2's old-style classes */
        size_t count = unmark(machine);
        gather(machine, PY_TUPLE, MAX(count, 1) - 1);
        push_call(machine);
        return TRUE;
    }
    case 0x92: /* NEWOBJ_EX: the arguments become a pair of a tuple and a dict. */
        gather(machine, PY_TUPLE, 2);
        push_call(machine);
        return TRUE;
    case 'R':  /* REDUCE */
    case 0x81: /* NEWOBJ */
        push_call(machine);
        return TRUE;
    case 'b': /* BUILD */
        build(machine);
        return TRUE;
    case 'Q': /* BINPERSID */
        g_ptr_array_add(machine->pickle->persistent, gather(machine, PY_PERSISTENT, 1));
        return TRUE;
    default:
        return FALSE;
    }
}

static gboolean
step_machinery(Machine *machine, unsigned char opcode)
{
    switch (opcode) {
    case 0x80: /* PROTO */
        if (take_number(machine, 1) > NEWEST_PROTOCOL)
            stop(machine, "the pickle's protocol is newer than %d", NEWEST_PROTOCOL);
        return TRUE;
    case 0x95: /* FRAME */
        skip(machine, 8);
        return TRUE;
    case '(': /* MARK */
        append(machine, &machine->marks, &(PyObject *){GSIZE_TO_POINTER(machine->stack.count)}, 1);
        return TRUE;
    case '0': /* POP */
    case '1': /* POP_MARK */
        pop(machine, opcode == '0' ? 1 : unmark(machine));
        return TRUE;
    case '2': /* DUP */
        push(machine, top(machine));
        return TRUE;
    case 'q': /* BINPUT */
    case 'r': /* LONG_BINPUT */
        memoize(machine, take_number(machine, opcode == 'q' ? 1 : 4));
        return TRUE;
    case 0x94: /* MEMOIZE */
        memoize(machine, machine->memoized);
        return TRUE;
    case 'h': /* BINGET */
    case 'j': /* LONG_BINGET */
        recall(machine, take_number(machine, opcode == 'h' ? 1 : 4));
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
    Machine machine = {.pickle = pickle, .at = MIN(offset, blob_size(blob)), .buffer = buffer};

    for (uint64_t steps = 0; machine.error == NULL && pickle->root == NULL; steps++) {
        unsigned char opcode = *take(&machine, 1);
        if (opcode == '.')
            pickle->root = pop_one(&machine);
        else if (steps == MOST_OPCODES)
            exceed(&machine, "the pickle is", MOST_OPCODES, "opcodes");
        else if (!step_machinery(&machine, opcode) && !step_scalar(&machine, opcode) &&
                 !step_container(&machine, opcode) && !step_object(&machine, opcode))
            stop(&machine, "byte %" PRIu64 " is 0x%02x, no opcode of pickle protocols 2 to %d",
                 machine.at - 1, opcode, NEWEST_PROTOCOL);
    }
    pickle->end = machine.at;
    if (machine.error == NULL)
        return g_steal_pointer(&pickle);
    g_propagate_error(error, machine.error);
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
