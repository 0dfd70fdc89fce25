/* Writes JSON as it goes. A tree of objects for each row would take most of a route's time. */
#pragma once

#include "lib/analysis/output.h"
#include "lib/ttnn/rows.h"

typedef struct {
    Report *report;
    Output *output;
    GString *text; /* What has not been written yet. */
} JsonStream;

/* Writes the text once there is enough of it. A failure marks the report as failed. */
void stream_drain(JsonStream *stream);
/* Ends the line and commits the output, unless the report has failed. Returns 0 or -1. */
int stream_finish(JsonStream *stream);

/* Every value is put with a comma after it, which put_end() takes back. */
static inline void
put_bytes(GString *text, const char *bytes, size_t size)
{
    if (text->len + size >= text->allocated_len) {
        g_string_append_len(text, bytes, (gssize)size);
        return;
    }
    memcpy(text->str + text->len, bytes, size);
    text->str[text->len += size] = '\0';
}

static inline void
put(GString *text, const char *json)
{
    put_bytes(text, json, strlen(json));
}

void put_end(GString *text, char bracket);
void put_integer(GString *text, int64_t number);
/* What is not UTF-8 is repaired. */
void put_string(GString *text, const char *string, size_t size);
/* With its type as stored. */
void put_cell(GString *text, const Rows *rows, int column);
/* The cells from `first` on, as members under their columns' names. */
void put_columns(GString *text, const Rows *rows, int first);

/* `key` needs no escapes. */
static inline void
put_member(GString *text, const char *key, const Rows *rows, int column)
{
    put(text, "\"");
    put(text, key);
    put(text, "\":");
    put_cell(text, rows, column);
}
