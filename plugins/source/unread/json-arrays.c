#include "plugins/source/unread/json-arrays.h"

#include "lib/base/text.h"
#include "lib/files/file-source.h"

#include <stdio.h>

enum {
    LARGEST_DECODED = 256 << 20,
    FEWEST_FLOATS = 8, /* More than the means and deviations of three colour channels. */
    LONGEST_TOKEN = 40
};

typedef struct {
    uint64_t bytes;               /* Without white space. */
    uint64_t floats, float_bytes; /* Of those that follow a number, or a key that is a number. */
    gboolean has_nan;
} JsonCounts;

/* A lexer is enough, and unlike a parser it takes NaN, JSON Lines and a file of any size. */
static size_t
read_token(FILE *file, int first, char token[LONGEST_TOKEN + 1])
{
    size_t length = 0;
    gboolean is_text = first == '"';
    for (int c = is_text ? getc_unlocked(file) : first; c != EOF; c = getc_unlocked(file)) {
        if (is_text ? c == '"' : g_ascii_isspace(c) || c == ',' || c == ']' || c == '}')
            break;
        if (is_text && c == '\\')
            c = getc_unlocked(file);
        if (length++ < LONGEST_TOKEN)
            token[length - 1] = (char)c;
    }
    token[MIN(length, LONGEST_TOKEN)] = '\0';
    return length;
}

static JsonCounts
count_tokens(FILE *file)
{
    JsonCounts counts = {0};
    gboolean follows_number = FALSE, follows_norm = FALSE;
    for (int c; !counts.has_nan && (c = getc_unlocked(file)) != EOF;) {
        if (c != '"' && c != '-' && !g_ascii_isalnum(c))
            continue;
        char token[LONGEST_TOKEN + 1];
        size_t length = read_token(file, c, token);
        gboolean is_number = g_ascii_isdigit(token[*token == '-']);
        counts.bytes += length + 1;
        if (c != '"' && is_number && follows_number && strpbrk(token, ".eE") != NULL) {
            counts.floats++;
            counts.float_bytes += length + 1;
        }
        /* A healthy run with loss scaling logs such a norm for each step that it skips. */
        counts.has_nan = c != '"' && g_str_equal(token, "NaN") && !follows_norm;
        follows_norm = g_str_equal(token, "grad_norm");
        follows_number = is_number;
    }
    return counts;
}

const char *
json_arrays_find(const TspRequest *request)
{
    if (!request_has_extension(request, ".json|.jsonl|.ndjson"))
        return NULL;
    gboolean is_utf16 = text_is_utf16(request->head, request->head_size);
    gsize size = 0;
    g_autofree char *text = is_utf16 && request->size <= LARGEST_DECODED
                                ? text_read_file(request->path, &size, NULL)
                                : NULL;
    if (is_utf16 && text == NULL)
        return "JSON in UTF-16 that is damaged or over 256 MiB is not searched for NaN; save it as "
               "UTF-8";
    FILE *file = is_utf16 ? fmemopen(text, size, "r") : fopen(request->path, "rbe");
    if (file == NULL)
        return NULL;
    JsonCounts counts = count_tokens(file);
    (void)fclose(file);
    /* A model's config may be mostly the factors of its rotary embedding. */
    if (counts.floats + 1 >= FEWEST_FLOATS && 4 * counts.float_bytes > counts.bytes &&
        !g_str_has_suffix(request->path, "config.json"))
        return "arrays in JSON are not read; save the tensors as .npz or .safetensors";
    return counts.has_nan ? "it has a NaN, and JSON is not read; save the numbers as .npz" : NULL;
}
