/* Numbers as programs print them and spreadsheets save them, whatever the locale. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    NUMERAL_NONE,
    NUMERAL_INTEGER,
    NUMERAL_REAL,
    NUMERAL_AMBIGUOUS /* "1,234", where the decimal mark is not known. */
} NumeralKind;

typedef struct {
    double real;
    int64_t integer;   /* Of a NUMERAL_INTEGER. */
    int last_place;    /* The power of ten of its last digit. */
    char decimal_mark; /* '.' or ',' if the text alone shows which is in use; else 0. */
} Numeral;

enum {
    NUMERAL_WHOLE = 1 /* As a decimal mark: there is none, so "1.234" and "1,234" are 1234. */
};

/* `decimal_mark` is '.', ',', NUMERAL_WHOLE or 0, and matters only where the text leaves it open.
 */
NumeralKind numeral_read(const char *text, char decimal_mark, Numeral *numeral);

/* Whether `text` starts as a printed array of floats does: "[[0.5, ", or "tensor(nan". */
gboolean numeral_list_starts(const char *text, size_t size);
