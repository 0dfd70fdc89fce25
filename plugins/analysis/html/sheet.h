/* Tables of numbers, packed so that they compress well and a browser reads them at once. */
#pragma once

#include <glib.h>

typedef struct Sheet Sheet;

/* `columns` has their names, with spaces between. */
Sheet *sheet_new(const char *name, const char *columns);
void sheet_free(Sheet *sheet);

/* One number for each column. NaN stands for "unknown". */
#define SHEET_ADD(sheet, ...)                                                                      \
    sheet_add(sheet, (const double[]){__VA_ARGS__},                                                \
              sizeof((const double[]){__VA_ARGS__}) / sizeof(double))
void sheet_add(Sheet *sheet, const double *row, size_t count);
guint sheet_length(const Sheet *sheet);

/*
 * Appends the sheet's description, as a JSON member, to `layout`, and its columns to `bytes`. A
 * column is a byte that says which of a double's eight bytes are ever nonzero, and then each of
 * those for all rows, the lowest first. page/data.js reads it.
 */
void sheet_pack(const Sheet *sheet, GString *layout, GByteArray *bytes);

/* Cuts the fraction to `bits` bits, towards zero, since digits that nobody sees cost room. */
double sheet_shorten(double number, int bits);
