/* An operation's captured graph, as the visualizer's `device_operations`. */
#pragma once

#include "plugins/analysis/ttnn-json/stream.h"

/* `is_json` is SQLite's json_valid() of its one parameter, and `row` is one of TABLE_GRAPHS. */
void graph_put(JsonStream *stream, sqlite3_stmt *is_json, const Rows *row);
