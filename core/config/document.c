#include "core/config/document.h"

#include "core/error.h"
#include "lib/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <yaml.h>

/* Built on libyaml's events, since its own loader accepts duplicate keys and has no limits. */
typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text;
    size_t length;
    const NodeOrigin *origin;
    gboolean numbered;
    gboolean has_invalid_bytes; /* `text` has U+FFFD for each. */
    GHashTable *anchors;
} YamlReader;

/*
 * In `[${S}, 2]`, YAML would take the braces for a map's. So within a placeholder, what YAML gives
 * a meaning is hidden as one private-use character each, which keeps the columns.
 */
static const char marks[] = "{},";
static const char *const masks[] = {"\uf8f0", "\uf8f1", "\uf8f2"};

static GString *
mask_placeholders(const char *text, size_t length)
{
    GString *masked = g_string_sized_new(length);
    size_t end = 0; /* Of the current placeholder. */
    for (size_t i = 0; i < length; i++) {
        if (i > 0 && text[i - 1] == '$' && text[i] == '{') {
            for (end = i + 1; end < length && strchr("{}\n", text[end]) == NULL;)
                end++;
            end = end < length && text[end] == '}' ? end + 1 : 0;
        }
        const char *mark = i < end ? strchr(marks, text[i]) : NULL;
        if (mark != NULL)
            g_string_append(masked, masks[mark - marks]);
        else
            g_string_append_c(masked, text[i]);
    }
    return masked;
}

static void
unmask_placeholders(Node *scalar)
{
    if (strstr(scalar->text, masks[0]) == NULL)
        return;
    GString *text = g_string_new(scalar->text);
    for (size_t i = 0; i < G_N_ELEMENTS(masks); i++)
        g_string_replace(text, masks[i], (char[]){marks[i], '\0'}, 0);
    g_free(scalar->text);
    scalar->text = g_string_free(text, FALSE);
}

static Node *read_node(YamlReader *reader, guint depth, GError **error);

static void
place_at(const YamlReader *reader, yaml_mark_t mark, Node *node)
{
    node->line = reader->numbered ? mark.line + 1 : 0;
    node->column = mark.column + 1;
}

static void
fail_at_mark(const YamlReader *reader, yaml_mark_t mark, GError **error, const char *message)
{
    Node place = {.origin = *reader->origin};
    place_at(reader, mark, &place);
    node_fail(&place, error, "%s", message);
}

/* A decoding error has only a byte offset. */
static yaml_mark_t
mark_of_offset(const YamlReader *reader, size_t offset)
{
    yaml_mark_t mark = {0};
    for (size_t i = 0; i < MIN(offset, reader->length); i++) {
        mark.line += reader->text[i] == '\n';
        mark.column = reader->text[i] == '\n' ? 0 : mark.column + 1;
    }
    return mark;
}

static gboolean
advance(YamlReader *reader, GError **error)
{
    yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(parser, &reader->event))
        return TRUE;

    g_autoptr(GString) message = g_string_new(parser->problem);
    if (parser->context != NULL && reader->numbered)
        g_string_append_printf(message, " (%s from line %zu)", parser->context,
                               parser->context_mark.line + 1);
    if (parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t')
        g_string_append(message, "; YAML is indented with spaces, not tabs");
    const char *no_break = g_strstr_len(reader->text, (gssize)reader->length, "\u00a0");
    if (no_break != NULL)
        g_string_append_printf(
            message, "; line %zu has a no-break space, which YAML does not take for a space",
            mark_of_offset(reader, no_break - reader->text).line + 1);
    fail_at_mark(reader,
                 parser->error == YAML_READER_ERROR ? mark_of_offset(reader, parser->problem_offset)
                                                    : parser->problem_mark,
                 error, message->str);
    return FALSE;
}

static gboolean
within_limits(const Node *container, GError **error)
{
    if (container->depth > DOCUMENT_MAX_DEPTH)
        return node_fail(container, error, "nested more than %d deep", DOCUMENT_MAX_DEPTH);
    if (container->weight > DOCUMENT_MAX_NODES)
        return node_fail(container, error, "too large: over %d values once aliases are expanded",
                         DOCUMENT_MAX_NODES);
    return TRUE;
}

static gboolean
read_list(YamlReader *reader, Node *list, guint depth, GError **error)
{
    while (within_limits(list, error) && advance(reader, error)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return TRUE;
        Node *item = read_node(reader, depth + 1, error);
        if (item == NULL)
            return FALSE;
        node_append(list, NULL, item);
    }
    return FALSE;
}

/* `<<: *defaults` adds the keys that the map does not have itself. */
static gboolean
merge(Node *map, const Node *merged, GHashTable *seen, GError **error)
{
    if (merged->kind == NODE_SCALAR)
        return node_fail(merged, error, "'<<' takes a map or a list of maps");
    for (guint i = 0; i < node_count(merged); i++) {
        if (merged->kind == NODE_LIST) {
            if (!merge(map, node_item(merged, i), seen, error))
                return FALSE;
        } else if (!g_hash_table_contains(seen, node_key(merged, i)->text)) {
            g_hash_table_add(seen, node_key(merged, i)->text);
            node_append(map, node_ref(node_key(merged, i)), node_ref(node_item(merged, i)));
        }
    }
    return TRUE;
}

static gboolean
read_map(YamlReader *reader, Node *map, guint depth, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(Node) merged = node_new(NODE_LIST, reader->origin);
    place_at(reader, reader->event.start_mark, merged);

    while (within_limits(map, error) && within_limits(merged, error) && advance(reader, error)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return merge(map, merged, seen, error) && within_limits(map, error);

        g_autoptr(Node) key = read_node(reader, depth + 1, error);
        if (key == NULL)
            return FALSE;
        if (key->kind != NODE_SCALAR)
            return node_fail(key, error, "a key must be a single value");
        const Node *earlier = g_hash_table_lookup(seen, key->text);
        if (earlier != NULL && earlier->line == 0)
            return node_fail(key, error, "duplicate key '%s'", key->text);
        if (earlier != NULL)
            return node_fail(key, error, "duplicate key '%s' (the first is on line %u)", key->text,
                             earlier->line);

        Node *item = advance(reader, error) ? read_node(reader, depth + 1, error) : NULL;
        if (item == NULL)
            return FALSE;
        if (!key->quoted && g_str_equal(key->text, "<<")) {
            node_append(merged, NULL, item);
            continue;
        }
        g_hash_table_insert(seen, key->text, key);
        node_append(map, g_steal_pointer(&key), item);
    }
    return FALSE;
}

static Node *
read_alias(YamlReader *reader, GError **error)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const Node *target = g_hash_table_lookup(reader->anchors, name);
    if (target != NULL)
        return node_ref(target);
    g_autofree char *message = g_strdup_printf(
        "no anchor &%s is complete before this alias; quote a value that starts with *", name);
    fail_at_mark(reader, reader->event.start_mark, error, message);
    return NULL;
}

/* Reads the node that starts at the current event. */
static Node *
read_node(YamlReader *reader, guint depth, GError **error)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, error);

    g_autoptr(Node) node = NULL;
    const yaml_char_t *anchor_name = NULL, *tag = NULL;
    if (event->type == YAML_SCALAR_EVENT) {
        node = node_new_text((const char *)event->data.scalar.value, reader->origin);
        anchor_name = event->data.scalar.anchor;
        tag = event->data.scalar.tag;
        node->quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE ||
                       g_strcmp0((const char *)tag, YAML_STR_TAG) == 0;
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        node = node_new(NODE_LIST, reader->origin);
        anchor_name = event->data.sequence_start.anchor;
        tag = event->data.sequence_start.tag;
    } else {
        node = node_new(NODE_MAP, reader->origin);
        anchor_name = event->data.mapping_start.anchor;
        tag = event->data.mapping_start.tag;
    }
    place_at(reader, event->start_mark, node);
    g_autofree char *anchor = g_strdup((const char *)anchor_name);

    gboolean read = TRUE;
    if (tag != NULL && !g_str_has_prefix((const char *)tag, "tag:yaml.org,2002:"))
        read = node_fail(node, error, "unknown tag '%s'", tag);
    else if (depth > DOCUMENT_MAX_DEPTH)
        read = node_fail(node, error, "nested more than %d deep", DOCUMENT_MAX_DEPTH);
    else if (node->kind == NODE_LIST)
        read = read_list(reader, node, depth, error);
    else if (node->kind == NODE_MAP)
        read = read_map(reader, node, depth, error);
    else if (strlen(node->text) != event->data.scalar.length)
        read = node_fail(node, error, "a value cannot contain a NUL character");
    if (!read)
        return NULL;

    if (node->kind == NODE_SCALAR && reader->has_invalid_bytes &&
        strstr(node->text, "\ufffd") != NULL) {
        node_fail(node, error, "this text is not UTF-8; save the file as UTF-8");
        return NULL;
    }
    if (node->kind == NODE_SCALAR)
        unmask_placeholders(node);
    if (anchor != NULL)
        g_hash_table_insert(reader->anchors, g_steal_pointer(&anchor), node_ref(node));
    return g_steal_pointer(&node);
}

static Node *
read_stream(YamlReader *reader, GError **error)
{
    g_autoptr(Node) root = node_new_text("", reader->origin);
    root->quoted = FALSE;
    place_at(reader, (yaml_mark_t){0}, root);

    while (advance(reader, error)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return g_steal_pointer(&root);
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        g_autoptr(Node) document = advance(reader, error) ? read_node(reader, 0, error) : NULL;
        if (document == NULL)
            return NULL;
        if (node_is_null(document))
            continue;
        if (!node_is_null(root)) {
            node_fail(document, error, "a second YAML document; a file holds one pipeline");
            return NULL;
        }
        node_unref(root);
        root = g_steal_pointer(&document);
    }
    return NULL;
}

Node *
document_read_text(const char *text, size_t length, const NodeOrigin *origin, gboolean numbered,
                   GError **error)
{
    g_autoptr(GHashTable) anchors =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)node_unref);
    /* libyaml would refuse such a byte in a comment too, where it does no harm. */
    gboolean is_valid = g_utf8_validate_len(text, length, NULL);
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)length);
    g_autoptr(GString) masked = mask_placeholders(valid, strlen(valid));
    text = masked->str;
    length = masked->len;
    YamlReader reader = {.text = text,
                         .length = length,
                         .origin = origin,
                         .numbered = numbered,
                         .has_invalid_bytes = !is_valid,
                         .anchors = anchors};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, length);
    Node *root = read_stream(&reader, error);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return root;
}

/* Reads pipes too, and stops early on something endless. */
static gboolean
read_bounded(const char *path, GString *contents, GError **error)
{
    FILE *file = fopen(path, "rbe");
    if (file == NULL)
        return fail(error, "%s: %s", path, g_strerror(errno));
    char piece[16384];
    size_t got = 0;
    while (contents->len <= DOCUMENT_MAX_BYTES && (got = fread(piece, 1, sizeof piece, file)) > 0)
        g_string_append_len(contents, piece, (gssize)got);
    int read_error = ferror(file) ? errno : 0;
    fclose(file);

    if (read_error != 0)
        return fail(error, "%s: %s", path, g_strerror(read_error));
    if (contents->len > DOCUMENT_MAX_BYTES)
        return fail(error, "%s: a pipeline file may have at most %d MiB", path,
                    DOCUMENT_MAX_BYTES >> 20);
    return TRUE;
}

Node *
document_read_file(const char *path, const char *label, GError **error)
{
    g_autoptr(GString) contents = g_string_new(NULL);
    if (!read_bounded(path, contents, error))
        return NULL;
    gsize size = contents->len;
    g_autofree char *text = g_string_free(g_steal_pointer(&contents), FALSE);
    g_autoptr(GError) problem = NULL;
    if (!text_decode(&text, &size, &problem)) {
        fail(error, "%s: %s", path, problem->message);
        return NULL;
    }

    g_autofree char *folder = label != NULL ? g_path_get_dirname(path) : g_strdup(".");
    g_auto(NodeOrigin) origin = origin_new(label, folder);
    return document_read_text(text, size, &origin, TRUE, error);
}
