/*
 * Python's pickles, protocols 2 to 5, as inert data. Nothing is looked up or called: an object is
 * the record of how Python would have made it. Objects may be shared, and may contain themselves.
 */
#pragma once

#include "lib/files/blob.h"

typedef enum {
    PY_NONE,
    PY_BOOL,
    PY_INT,
    PY_REAL,
    PY_TEXT,
    PY_BYTES, /* Python 2's str too. */
    PY_GLOBAL,
    PY_OTHER, /* A huge integer, a buffer that was kept elsewhere, or a registered extension. */
    /* These have items. */
    PY_TUPLE,
    PY_LIST, /* Sets too. */
    PY_DICT, /* Keys and values take turns. */
    PY_CALL,
    PY_PERSISTENT /* A reference to data outside the pickle. Its one item is the id. */
} PyType;

/* The items of a PY_CALL. */
enum {
    CALL_FUNCTION,
    CALL_ARGUMENTS,
    CALL_STATE,
    CALL_APPENDED, /* A PY_LIST, or PY_NONE. */
    CALL_ASSIGNED, /* A PY_DICT, or PY_NONE. */
    CALL_ITEMS
};

typedef struct PyObject PyObject;
struct PyObject {
    uint8_t type; /* PyType */
    uint8_t mark; /* Scratch space for code that walks the objects. */
    uint32_t count;
    /* A GLOBAL's "module.name", or the start of TEXT or BYTES; else "". */
    const char *text;
    union {
        int64_t integer;
        double real;
        struct {
            PyObject **items;
            uint64_t capacity;
        };
        struct {
            uint64_t offset, size; /* Of TEXT and BYTES, in the blob. */
        };
    };
};

typedef struct {
    Blob *blob;
    PyObject *root;
    uint64_t end;          /* The offset just after this pickle. */
    GPtrArray *persistent; /* Each PY_PERSISTENT. */
    GPtrArray *chunks;     /* The objects' memory. */
} Pickle;

Pickle *pickle_read(Blob *blob, uint64_t offset, GError **error);
void pickle_free(Pickle *pickle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pickle, pickle_free)

gboolean pickle_starts_at(Blob *blob, uint64_t offset);

/* These two give a PY_NONE for what is not there, so that they can be chained. */
PyObject *py_item(const PyObject *object, size_t index);
PyObject *py_get(const PyObject *dict, const char *key);
/* The name of the function of a PY_CALL, or "". */
const char *py_called(const PyObject *object);
/* The keys and values of a dict or of a subclass; else NULL. */
const PyObject *py_pairs(const PyObject *object);
