/* The tree of a pipeline file. Every node knows where it was written. */
#pragma once

#include <glib.h>
#include <tenspect/types.h>

typedef enum {
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP
} NodeKind;

/* Where some YAML came from. Both members are reference-counted strings. */
typedef struct {
    char *label;  /* A file's name or a flag; NULL for text that the user never wrote. */
    char *folder; /* What its paths are relative to. */
} NodeOrigin;

/* Aliases share nodes, so a node never changes once another holds it. */
typedef struct {
    NodeKind kind;
    NodeOrigin origin;
    guint line, column; /* From 1; 0 where the origin has no lines. */
    char *text;
    gboolean quoted;
    gboolean has_case_number; /* `${case}` was filled in, so no other case has this text. */
    GPtrArray *keys;          /* Of a map: a scalar node for each item. */
    GPtrArray *items;
    guint64 weight; /* Its size, and its depth, with aliases expanded. */
    guint depth;
} Node;

NodeOrigin origin_new(const char *label, const char *folder);
void origin_clear(NodeOrigin *origin);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NodeOrigin, origin_clear)

Node *node_new(NodeKind kind, const NodeOrigin *origin);
Node *node_new_text(const char *text, const NodeOrigin *origin);
Node *node_ref(const Node *node);
void node_unref(Node *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Node, node_unref)

/* Takes both references. `key` is NULL for a list. */
void node_append(Node *container, Node *key, Node *item);

gboolean node_is_null(const Node *node);
/* NULL where `map` is no map, or the key is absent or null. */
const Node *node_get(const Node *map, const char *key);
/* For a value that is either a scalar or a map that has it under `key`. */
const Node *node_head(const Node *node, const char *key);
guint node_count(const Node *container);
const Node *node_item(const Node *container, guint i);
const Node *node_key(const Node *map, guint i);

/* These put the place before the message and return FALSE. */
gboolean node_fail(const Node *node, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);
gboolean node_blame(const Node *node, GError **error);

/* `what` names the value in a message: "steps must be a whole number, not 'x'". */
gboolean node_expect(const Node *node, NodeKind kind, const char *what, GError **error);
gboolean node_check_keys(const Node *map, const GPtrArray *known, const char *what, GError **error);
/* The same, with the keys joined by `|`. Also checks that `map` is one. */
gboolean node_allow_keys(const Node *map, const char *known, const char *what, GError **error);
const Node *node_require(const Node *map, const char *key, const char *what, GError **error);
