/* A route of ttnn-visualizer's backend, such as `operation-buffers/4?buffer_type=1`. */
#pragma once

#include "plugins/analysis/ttnn-json/stream.h"

typedef struct Route Route;
struct Route {
    void (*serialize)(JsonStream *stream, const Route *route);
    int64_t id;   /* Where its path has one. */
    char *filter; /* SQL, from its query. */
};

/* Returns 0 or -1. */
int route_parse(const TspHost *host, const TspValue *option, Route *route);
void route_clear(Route *route);

/* At the row of `table` with the route's id. The report fails if there is none. */
Rows *route_subject(JsonStream *stream, const Route *route, TableId table, const char *noun);
/* The rows of `table` with the route's id that pass its filter. */
Rows *route_rows(JsonStream *stream, const Route *route, TableId table);

/* operations.c */
void serialize_operations(JsonStream *stream, const Route *route);
void serialize_operation(JsonStream *stream, const Route *route);
void serialize_inputs_outputs(JsonStream *stream, const Route *route);
/* tensors.c */
void serialize_tensors(JsonStream *stream, const Route *route);
void serialize_tensor(JsonStream *stream, const Route *route);
/* memory.c */
void serialize_devices(JsonStream *stream, const Route *route);
void serialize_operations_buffers(JsonStream *stream, const Route *route);
void serialize_operation_buffers(JsonStream *stream, const Route *route);
void serialize_next_buffer(JsonStream *stream, const Route *route);
void serialize_buffer_pages(JsonStream *stream, const Route *route);
void serialize_buffer_chunks(JsonStream *stream, const Route *route);
