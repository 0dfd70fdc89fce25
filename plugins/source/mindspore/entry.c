#include "plugins/source/mindspore/entry.h"

#include "lib/numerics/dtype.h"

enum {
    MOST_DIGITS = 18
};

const char *
node_leaf(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash != NULL ? slash + 1 : name;
}

char *
node_flatten(char *name)
{
    return g_strdelimit(name, "/\\. ", '_');
}

int64_t
number_after(const char *prefix, const char *text)
{
    if (!g_str_has_prefix(text, prefix))
        return -1;
    text += strlen(prefix);
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && digits <= MOST_DIGITS && text[digits] == '\0'
               ? g_ascii_strtoll(text, NULL, 10)
               : -1;
}

gboolean
entry_is_parameter(const DumpEntry *entry)
{
    return g_strcmp0(entry->type, "Parameter") == 0;
}

const TspDtypeInfo *
entry_dtype(const TspHost *host, const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    size_t prefix = g_str_has_prefix(lower, "knumbertype") ? strlen("knumbertype") : 0;
    return dtype_by_name(lower + prefix) ?: host->dtype(TSP_OPAQUE);
}

/* Cuts the last field off `text`. With no separator left, the field is "" and `text` empty. */
static const char *
cut_field(char *text, char separator)
{
    char *last = strrchr(text, separator);
    *(last != NULL ? last : text) = '\0';
    return last != NULL ? last + 1 : "";
}

static gboolean
take_place(DumpEntry *entry, const char *direction, const char *slot)
{
    int64_t number = number_after("", slot);
    entry->direction = g_str_equal(direction, "input") ? TSP_INPUT : TSP_OUTPUT;
    entry->slot = (int32_t)number;
    return number >= 0 && number <= G_MAXINT32 &&
           (entry->direction == TSP_INPUT || g_str_equal(direction, "output"));
}

/* TYPE.NODE.TASK.STREAM.TIMESTAMP, where a parameter's name may have dots of its own. */
static gboolean
parse_op(DumpEntry *entry, char *text)
{
    const char *timestamp = cut_field(text, '.');
    entry->timestamp = number_after("", timestamp);
    entry->stream = number_after("", cut_field(text, '.'));
    entry->task = number_after("", cut_field(text, '.'));
    char *dot = strchr(text, '.');
    if (dot == NULL || dot == text || dot[1] == '\0')
        return FALSE;
    *dot = '\0';
    entry->type = text;
    entry->node = dot + 1;
    return entry->task >= 0 && entry->stream >= 0 && (entry->timestamp >= 0 || *timestamp == '\0');
}

/* OP.DIRECTION.SLOT.FORMAT, and perhaps .DTYPE */
static gboolean
parse_npy(DumpEntry *entry, char *text)
{
    entry->format = cut_field(text, '.');
    const char *slot = cut_field(text, '.');
    if (number_after("", slot) < 0) {
        entry->dtype = entry->format;
        entry->format = slot;
        slot = cut_field(text, '.');
    }
    return take_place(entry, cut_field(text, '.'), slot) && parse_op(entry, text);
}

/* NODE_DIRECTION_SLOT_shape_4_4_DTYPE_FORMAT, where the node has `--` for each `/`. */
static gboolean
parse_bin(DumpEntry *entry, char *text, GStringChunk *strings)
{
    char *mark = g_strrstr(text, "_shape_");
    if (mark == NULL)
        return FALSE;
    char *shape = mark + strlen("_shape_"), *dtype = shape + strspn(shape, "0123456789_");
    char *format = strchr(dtype, '_');
    if (format == NULL || dtype[-1] != '_')
        return FALSE;
    *mark = dtype[-1] = *format = '\0';
    entry->shape = dtype > shape ? shape : "";
    entry->dtype = dtype;
    entry->format = format + 1;
    const char *slot = cut_field(text, '_');
    if (!take_place(entry, cut_field(text, '_'), slot) || *text == '\0')
        return FALSE;

    g_autoptr(GString) node = g_string_new(text);
    g_string_replace(node, "--", "/", 0);
    entry->node = g_string_chunk_insert(strings, node->str);
    const char *leaf = node_leaf(entry->node), *number = g_strrstr(leaf, "-op");
    if (number != NULL)
        entry->type = g_string_chunk_insert_len(strings, leaf, number - leaf);
    else
        entry->type = number_after("cst", leaf) >= 0 ? "Constant" : "Parameter";
    return TRUE;
}

gboolean
entry_parse(DumpEntry *entry, const char *name, GStringChunk *strings)
{
    *entry = (DumpEntry){.task = -1, .stream = -1, .timestamp = -1};
    entry->form = g_str_has_suffix(name, ".npy")   ? FORM_NPY
                  : g_str_has_suffix(name, ".bin") ? FORM_BIN
                                                   : FORM_RAW;
    char *text = g_string_chunk_insert(strings, name);
    if (entry->form != FORM_RAW) {
        cut_field(text, '.');
        return entry->form == FORM_NPY ? parse_npy(entry, text) : parse_bin(entry, text, strings);
    }
    if (!parse_op(entry, text) || entry->timestamp < 0)
        return FALSE;
    if (g_str_equal(entry->type, "Opdebug"))
        entry->form = FORM_MARKER;
    return TRUE;
}
