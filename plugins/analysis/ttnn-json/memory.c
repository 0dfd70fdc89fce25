/* The serializers of devices, buffers and pages. */
#include "plugins/analysis/ttnn-json/route.h"

static void
put_page_id(GString *text, const Rows *page)
{
    put(text, "\"id\":\"");
    put_integer(text, rows_integer(page, COLUMN_ID));
    text->str[text->len - 1] = '_';
    put_integer(text, rows_integer(page, PAGE_INDEX));
    put_end(text, '"');
}

static void
put_table(JsonStream *stream, TableId table, const char *filter)
{
    report_require(stream->report, table);
    g_autoptr(Rows) rows = rows_new(stream->report, table, filter);
    put(stream->text, "[");
    for (; rows_next(rows); stream_drain(stream)) {
        put(stream->text, "{");
        put_columns(stream->text, rows, 0);
        if (table == TABLE_PAGES)
            put_page_id(stream->text, rows);
        put_end(stream->text, '}');
    }
    put_end(stream->text, ']');
}

void
serialize_devices(JsonStream *stream, const Route *route)
{
    put_table(stream, TABLE_DEVICES, route->filter);
}

void
serialize_buffer_pages(JsonStream *stream, const Route *route)
{
    if (!report_has(stream->report, TABLE_PAGES) && report_has(stream->report, TABLE_CHUNKS))
        report_fail(stream->report, "it has chunks in place of pages; the route is buffer-chunks");
    else
        put_table(stream, TABLE_PAGES, route->filter);
}

void
serialize_buffer_chunks(JsonStream *stream, const Route *route)
{
    put_table(stream, TABLE_CHUNKS, route->filter);
}

static void
put_operation_buffers(JsonStream *stream, const Rows *operation, Rows *buffers)
{
    GString *text = stream->text;
    put(text, "{");
    put_member(text, "id", operation, COLUMN_ID);
    put_member(text, "name", operation, OPERATION_NAME);
    put(text, "\"buffers\":[");
    for (; rows_next(buffers); stream_drain(stream)) {
        put(text, "{");
        put_member(text, "device_id", buffers, PLACE_DEVICE);
        put_member(text, "address", buffers, PLACE_ADDRESS);
        put_member(text, "buffer_type", buffers, BUFFER_TYPE);
        put_member(text, "size", buffers, BUFFER_SIZE);
        put_end(text, '}');
    }
    put_end(text, ']');
    put_end(text, '}');
}

void
serialize_operations_buffers(JsonStream *stream, const Route *route)
{
    if (!report_require(stream->report, TABLE_OPERATIONS) ||
        !report_require(stream->report, TABLE_BUFFERS))
        return;
    g_autoptr(Rows) operations = rows_new(stream->report, TABLE_OPERATIONS, NULL);
    g_autoptr(Rows) buffers = rows_new(stream->report, TABLE_BUFFERS, route->filter);
    put(stream->text, "[");
    for (; rows_next(operations); stream_drain(stream)) {
        rows_seek(buffers, rows_integer(operations, COLUMN_ID));
        put_operation_buffers(stream, operations, buffers);
    }
    put_end(stream->text, ']');
}

void
serialize_operation_buffers(JsonStream *stream, const Route *route)
{
    g_autoptr(Rows) operation = route_subject(stream, route, TABLE_OPERATIONS, "operation");
    if (stream->report->failed || !report_require(stream->report, TABLE_BUFFERS))
        return;
    g_autoptr(Rows) buffers = route_rows(stream, route, TABLE_BUFFERS);
    put_operation_buffers(stream, operation, buffers);
}

void
serialize_next_buffer(JsonStream *stream, const Route *route)
{
    report_require(stream->report, TABLE_BUFFERS);
    g_autoptr(Rows) buffers = rows_new(stream->report, TABLE_BUFFERS, route->filter);
    rows_sort(buffers);
    if (rows_next(buffers)) {
        put(stream->text, "{");
        put_columns(stream->text, buffers, 0);
        put_end(stream->text, '}');
    } else if (!stream->report->failed) {
        report_fail(stream->report, "no later operation has a buffer at that address");
    }
}
