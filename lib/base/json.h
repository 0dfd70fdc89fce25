/* Values and findings as JSON. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

/* A number that is not finite becomes a string, and text that is not UTF-8 is repaired. */
void json_append(GString *text, const TspValue *value);

static inline TspValue
json_optional(const char *key, gboolean known, int64_t number)
{
    return known ? (TspValue)TSP_INT(key, number) : (TspValue)TSP_NONE(key);
}

typedef struct {
    TspValue items[15], index[TSP_MAX_DIMS];
} FindingRow;

/* A map that points into `row`. */
TspValue json_finding(const TspFinding *finding, FindingRow *row);
