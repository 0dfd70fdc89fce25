/* Reads YAML into nodes. */
#pragma once

#include "core/config/node.h"

enum {
    DOCUMENT_MAX_BYTES = 16 << 20,
    DOCUMENT_MAX_DEPTH = 64,
    DOCUMENT_MAX_NODES = 2000000 /* With aliases expanded. */
};

/* `label` names the file in messages, and may be NULL. Empty input gives a null scalar. */
/* With no `label` it is a shipped file, whose paths are relative to the current folder. */
Node *document_read_file(const char *path, const char *label, GError **error);
/* Without `numbered`, messages give the origin's label alone. */
Node *document_read_text(const char *text, size_t length, const NodeOrigin *origin,
                         gboolean numbered, GError **error);
