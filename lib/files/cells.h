/* A text file as rows of cells, each a number or text, and where its header and its data start. */
#pragma once

#include "lib/base/csv.h"
#include "lib/files/blob.h"

enum {
    LARGEST_TABLE = 256 << 20
};

typedef enum {
    CELL_EMPTY,
    CELL_ABSENT, /* A word for no value, such as "NA". */
    CELL_TEXT,
    /* These are numbers. */
    CELL_INTEGER,
    CELL_REAL,
    CELL_COMPLEX,
    CELL_AMBIGUOUS,
    CELL_KINDS
} CellKind;

typedef struct {
    uint8_t kind;   /* CellKind */
    uint8_t is_f64; /* As an f32, it would lose a digit that was written. */
    union {
        int64_t integer;
        double real;
        const char *text; /* The text of a cell that is no number. */
    };
} Cell;

typedef struct {
    guint first, count, line;
} CellRow;

typedef struct {
    Csv *csv;
    GArray *cells, *rows;      /* Cell, and CellRow for those after the header. */
    CellRow header;            /* Its count is 0 where there is none. */
    gboolean is_matrix;        /* The header only numbers the columns, as pandas does. */
    guint titles;              /* Rows above the header and the data. */
    GStringChunk *headings;    /* Owns the headings that were joined from several rows. */
    gboolean has_spare_spaces; /* Two in a row, or at a line's edge, may be an empty cell. */
} Cells;

Cells *cells_read(Blob *file, GError **error);
void cells_free(Cells *cells);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cells, cells_free)

/* Past the end of the row, an empty one. */
const Cell *cells_at(const Cells *cells, const CellRow *row, guint column);
/* Adds to `counts` how many cells of the row are of each kind. Returns how many are numbers. */
guint cells_count(const Cells *cells, const CellRow *row, guint counts[CELL_KINDS]);

static inline const CellRow *
cells_row(const Cells *cells, guint index)
{
    return &g_array_index(cells->rows, CellRow, index);
}

/* A cell with no value is NaN. */
void cell_value(const Cell *cell, double *real, double *imaginary);
