/* The tables of a TT-NN memory report, with the columns that ttnn-visualizer 0.24.0 knows. */
#pragma once

#include <glib.h>

#define TTNN_DATABASE "db.sqlite"
#define TTNN_CONFIG "config.json"
/* The measurement with which the source hands a report's `path` and `rank` to the serializers. */
#define TTNN_HAND_OVER "ttnn.tables"
/* SQLite's application id, "Tnsp". It tells our reports from those that TT-NN wrote. */
#define TTNN_OWN_APPLICATION 0x546e7370
/* Before a finding's kind, as the type of an error in a report that we wrote. */
#define TTNN_OWN_ERROR "tenspect."

typedef enum {
    TABLE_DEVICES,
    TABLE_OPERATIONS,
    TABLE_ARGUMENTS,
    TABLE_STACKS,
    TABLE_TENSORS,
    TABLE_INPUTS,
    TABLE_OUTPUTS,
    TABLE_BUFFERS,
    TABLE_LOCAL,
    TABLE_GLOBAL,
    /* The tables from here on are optional. */
    TABLE_PLACEMENTS,
    TABLE_PAGES,
    TABLE_GRAPHS,
    /* Only newer reports have the tables from here on. */
    TABLE_CHUNKS,
    TABLE_ERRORS,
    TABLE_CONSUMERS,
    TABLE_PRODUCERS,
    TABLE_COUNT,
    FIRST_OPTIONAL_TABLE = TABLE_PLACEMENTS,
    FIRST_NEWER_TABLE = TABLE_CHUNKS
} TableId;

typedef struct {
    const char *name;
    const char *columns; /* As in CREATE TABLE. */
} TableSchema;

extern const TableSchema ttnn_tables[TABLE_COUNT];

GStrv ttnn_column_names(TableId table);

/* Places among a table's columns. The first always is the id of an operation, tensor or device. */
/* clang-format off */
enum { COLUMN_ID };
enum { DEVICE_L1_SIZE = 5 };
enum { OPERATION_NAME = 1, OPERATION_DURATION };
enum { ARGUMENT_NAME = 1, ARGUMENT_VALUE };
enum { STACK_TEXT = 1 };
enum { GRAPH_TEXT = 1 };
enum { TENSOR_SHAPE = 1, TENSOR_DTYPE, TENSOR_LAYOUT, TENSOR_CONFIG, TENSOR_DEVICE, TENSOR_ADDRESS,
       TENSOR_BUFFER_TYPE };
enum { USE_INDEX = 1, USE_TENSOR }; /* Inputs, outputs, consumers and producers. */
enum { PLACE_DEVICE = 1, PLACE_ADDRESS }; /* Placements, buffers, pages and chunks. */
enum { BUFFER_SIZE = 3, BUFFER_TYPE };
enum { PAGE_BANK = 5, PAGE_INDEX, PAGE_SIZE_BYTES = 8 }; /* Chunks have the bank and the size too. */
enum { CHUNK_PAGES = 9 };
enum { RECORD_GOLDEN = 1, RECORD_MATCHES, RECORD_DESIRED, RECORD_ACTUAL };
enum { ERROR_TYPE = 1, ERROR_MESSAGE };
/* clang-format on */

enum {
    BUFFER_DRAM = 0
};

/* A buffer type's name as a kind of memory, such as "l1_small". */
const char *ttnn_buffer_kind(int type);
/* From such a name, in either case and after any prefix. -1 for other text. */
int ttnn_buffer_type(const char *name);
/* "ROW_MAJOR" from "Layout.ROW_MAJOR" or "Layout::ROW_MAJOR". */
const char *ttnn_without_prefix(const char *name);
