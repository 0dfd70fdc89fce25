/* YAML as a person would write it. Whatever a text holds, it stays one value or one comment. */
#pragma once

#include <glib.h>
#include <json.h>

void yaml_append_text(GString *yaml, const char *text);
/* A line `KEY: VALUE`, unless the value is null or empty. */
void yaml_append_entry(GString *yaml, int indent, const char *key, json_object *value);
void yaml_append_comment(GString *yaml, const char *format, ...) G_GNUC_PRINTF(2, 3);
