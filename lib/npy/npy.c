#include "lib/npy/npy.h"

#include "lib/numerics/dtype.h"

#include <inttypes.h>

#define NATIVE_ORDER (G_BYTE_ORDER == G_LITTLE_ENDIAN ? '<' : '>')
#define MALFORMED "the .npy header is malformed"

enum {
    DATA_ALIGNMENT = 64
};

typedef struct {
    const char *at, *end;
} HeaderCursor;

const char *
npy_header_size(const unsigned char *start, size_t available, size_t *size)
{
    if (available == 0)
        return "the file is empty";
    if (memcmp(start, NPY_MAGIC, MIN(available, NPY_MAGIC_BYTES)) != 0)
        return "not a .npy file: it does not start with NumPy's magic bytes";
    if (available < NPY_PREAMBLE_BYTES)
        return "the file ends inside its header";
    if (start[6] < 1 || start[6] > 3)
        return "an unknown version of the .npy format; 1 to 3 are read";

    uint32_t length = start[8] | start[9] << 8;
    if (start[6] > 1)
        length |= (uint32_t)start[10] << 16 | (uint32_t)start[11] << 24;
    *size = (size_t)length + (start[6] > 1 ? 12 : 10);
    return length > NPY_LARGEST_HEADER ? "the .npy header is over the limit of 1 MiB" : NULL;
}

static void
skip_space(HeaderCursor *text)
{
    while (text->at < text->end && g_ascii_isspace(*text->at))
        text->at++;
}

static gboolean
take(HeaderCursor *text, const char *word)
{
    skip_space(text);
    size_t length = strlen(word);
    gboolean found =
        (size_t)(text->end - text->at) >= length && memcmp(text->at, word, length) == 0;
    text->at += found ? length : 0;
    return found;
}

/* Keeps as much as fits in `size`. */
static gboolean
take_string(HeaderCursor *text, char *out, size_t size)
{
    if (!take(text, "'") && !take(text, "\""))
        return FALSE;
    char quote = text->at[-1];
    size_t length = 0;
    for (; text->at < text->end && *text->at != quote; text->at++) {
        text->at += *text->at == '\\' && text->at + 1 < text->end;
        if (length + 1 < size)
            out[length++] = *text->at;
    }
    out[length] = '\0';
    return text->at < text->end && *text->at++ == quote;
}

gboolean
npy_may_be_float(const char *descr)
{
    const char *code = descr + strspn(descr, "<>|=");
    return (*code == 'f' || *code == 'c' || *code == 'V') && g_ascii_isdigit(code[1]);
}

/* After the opening bracket of a record type's list of fields. */
static gboolean
take_fields(HeaderCursor *text, NpyHeader *header)
{
    header->has_no_numbers = TRUE;
    for (size_t depth = 1; depth > 0;) {
        skip_space(text);
        if (text->at == text->end)
            return FALSE;
        if (*text->at == '\'' || *text->at == '"') {
            /* A field may be named "f0", but only a type has a byte order. "|V" is padding. */
            char word[sizeof header->descr] = "";
            take_string(text, word, sizeof word);
            header->has_no_numbers &= !((*word == '<' || *word == '>') && npy_may_be_float(word));
            continue;
        }
        depth += *text->at == '[';
        depth -= *text->at++ == ']';
    }
    return TRUE;
}

static gboolean
take_descr(HeaderCursor *text, NpyHeader *header)
{
    if (take(text, "[")) {
        g_strlcpy(header->descr, "structured", sizeof header->descr);
        return take_fields(text, header);
    }
    char descr[sizeof header->descr];
    if (!take_string(text, descr, sizeof descr))
        return FALSE;
    npy_set_descr(header, descr);
    return TRUE;
}

void
npy_set_descr(NpyHeader *header, const char *descr)
{
    g_strlcpy(header->descr, descr, sizeof header->descr);
    char order = header->descr[0];
    const char *code = header->descr + (order != '\0' && strchr("<>|=", order) != NULL);
    header->swapped = (order == '<' || order == '>') && order != NATIVE_ORDER;
    /* ml_dtypes writes "f1" for e5m2. NumPy cannot load that, so it is not in the table. */
    header->dtype = g_str_equal(code, "f1") ? TSP_F8E5M2 : dtype_by_spelling(SPELLING_NPY, code);
    header->has_no_numbers = code[0] != '\0' && strchr("OSUMma", code[0]) != NULL;
    guint64 size = 0;
    if (code[0] == 'V' && g_ascii_string_to_unsigned(code + 1, 10, 1, G_MAXUINT32, &size, NULL))
        header->raw_size = (uint32_t)size;
}

static const char *
take_shape(HeaderCursor *text, NpyHeader *header)
{
    if (!take(text, "("))
        return MALFORMED;
    for (header->ndim = 0; !take(text, ")"); header->ndim++) {
        if (header->ndim == TSP_MAX_DIMS)
            return "the shape has over " G_STRINGIFY(TSP_MAX_DIMS) " dimensions";
        if (text->at == text->end || !g_ascii_isdigit(*text->at))
            return "the shape in the .npy header is not a tuple of sizes";
        int64_t *extent = &header->shape[header->ndim];
        for (*extent = 0; text->at < text->end && g_ascii_isdigit(*text->at); text->at++) {
            if (*extent > (INT64_MAX - 9) / 10)
                return "the shape is impossibly large";
            *extent = *extent * 10 + (*text->at - '0');
        }
        take(text, "L"); /* Python 2 wrote it after a long. */
        take(text, ",");
    }
    return NULL;
}

const char *
npy_parse_header(const unsigned char *start, size_t size, NpyHeader *header)
{
    HeaderCursor text = {(const char *)start + (start[6] > 1 ? 12 : 10),
                         (const char *)start + size};
    *header = (NpyHeader){0};
    gboolean has_descr = FALSE, has_order = FALSE, has_shape = FALSE;
    if (!take(&text, "{"))
        return MALFORMED;

    while (!take(&text, "}")) {
        char key[16];
        const char *problem = MALFORMED;
        if (!take_string(&text, key, sizeof key) || !take(&text, ":"))
            return MALFORMED;
        if (g_str_equal(key, "descr") && !has_descr) {
            has_descr = take_descr(&text, header);
            problem = has_descr ? NULL : MALFORMED;
        } else if (g_str_equal(key, "fortran_order")) {
            header->fortran_order = take(&text, "True");
            has_order = header->fortran_order || take(&text, "False");
            problem = has_order ? NULL : MALFORMED;
        } else if (g_str_equal(key, "shape")) {
            has_shape = TRUE;
            problem = take_shape(&text, header);
        }
        if (problem != NULL)
            return problem;
        take(&text, ",");
    }
    return has_descr && has_order && has_shape
               ? NULL
               : "the .npy header lacks descr, fortran_order or shape";
}

GString *
npy_make_header(const TspView *view)
{
    const char *code = dtype_spelling(view->dtype, SPELLING_NPY)
                           ?: dtype_info(view->dtype)->size == 2 ? "V2"
                                                                 : "V1";
    GString *header = g_string_new_len(NPY_MAGIC "\x01\x00\x00\x00", 10);
    g_string_append_printf(header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                           NATIVE_ORDER, code);
    for (int32_t dim = 0; dim < view->ndim; dim++)
        g_string_append_printf(header, "%" PRId64 ",", view->shape[dim]);
    g_string_append(header, "), }");
    while ((header->len + 1) % DATA_ALIGNMENT != 0)
        g_string_append_c(header, ' ');
    g_string_append_c(header, '\n');
    header->str[8] = (char)((header->len - 10) & 0xFF);
    header->str[9] = (char)((header->len - 10) >> 8);
    return header;
}
