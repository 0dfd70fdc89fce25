/* A route of ttnn-visualizer's backend, such as `operation-buffers/4?buffer_type=1`. */
#pragma once

#include "plugins/analysis/ttnn-json/stream.h"

typedef struct Route Route;
struct Route {
    void (*serialize)(Stream *stream, const Route *route);
    int64_t id;   /* Where its path has one. */
    char *filter; /* SQL, from its query. */
};

/* Returns 0 or -1. */
int route_parse(const TspHost *host, const TspValue *option, Route *route);
void route_clear(Route *route);

/* At the row of `table` with the route's id. The report fails if there is none. */
Rows *route_subject(Stream *stream, const Route *route, TableId table, const char *noun);
/* The rows of `table` with the route's id that pass its filter. */
Rows *route_rows(Stream *stream, const Route *route, TableId table);

/* operations.c */
void serialize_operations(Stream *stream, const Route *route);
void serialize_operation(Stream *stream, const Route *route);
void serialize_inputs_outputs(Stream *stream, const Route *route);
/* tensors.c */
void serialize_tensors(Stream *stream, const Route *route);
void serialize_tensor(Stream *stream, const Route *route);
/* memory.c */
void serialize_devices(Stream *stream, const Route *route);
void serialize_operations_buffers(Stream *stream, const Route *route);
void serialize_operation_buffers(Stream *stream, const Route *route);
void serialize_next_buffer(Stream *stream, const Route *route);
void serialize_buffer_pages(Stream *stream, const Route *route);
void serialize_buffer_chunks(Stream *stream, const Route *route);
