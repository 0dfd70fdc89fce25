#include "core/worker/wire.h"

#include "core/value.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

/* A kernel can corrupt its worker's memory, so every message is validated. */
#define LARGEST_MESSAGE ((guint64)1 << 31)

void
message_clear(Message *message)
{
    value_clear(&message->map);
    g_clear_pointer(&message->bytes, g_bytes_unref);
}

gboolean
message_is(const Message *message, const char *type)
{
    return g_strcmp0(tsp_value_get(&message->map, "type")->text, type) == 0;
}

static gboolean
send_all(int socket, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(socket, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return FALSE;
        done += MAX(sent, 0);
    }
    return TRUE;
}

gboolean
wire_send(int socket, const TspValue *items, size_t count, const void *bytes, size_t size)
{
    g_autoptr(GVariant) packed = g_variant_ref_sink(
        g_variant_new("(@(msv)@ay)", value_pack(&(TspValue)TSP_MAP(NULL, items, count)),
                      g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes, size, 1)));
    guint64 length = g_variant_get_size(packed);
    return send_all(socket, &length, sizeof length) &&
           send_all(socket, g_variant_get_data(packed), length);
}

static WireStatus
receive_all(int socket, gint64 deadline, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        gint64 milliseconds = (deadline - g_get_monotonic_time()) / 1000 + 1;
        int ready = poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1,
                         (int)CLAMP(milliseconds, 0, G_MAXINT));
        if (ready == 0 && g_get_monotonic_time() >= deadline)
            return WIRE_TIMED_OUT;
        if (ready <= 0)
            continue;
        ssize_t got = recv(socket, (char *)data + done, size - done, 0);
        if (got == 0 || (got < 0 && errno != EINTR))
            return WIRE_CLOSED;
        done += MAX(got, 0);
    }
    return WIRE_RECEIVED;
}

WireStatus
wire_receive(int socket, gint64 deadline, Message *message)
{
    message_clear(message);
    guint64 length = 0;
    WireStatus status = receive_all(socket, deadline, &length, sizeof length);
    if (status != WIRE_RECEIVED)
        return status;
    void *data = length <= LARGEST_MESSAGE ? g_try_malloc(length) : NULL;
    status = data != NULL ? receive_all(socket, deadline, data, length) : WIRE_CLOSED;
    if (status != WIRE_RECEIVED) {
        g_free(data);
        return status;
    }

    g_autoptr(GVariant) packed = g_variant_ref_sink(
        g_variant_new_from_data(G_VARIANT_TYPE("((msv)ay)"), data, length, FALSE, g_free, data));
    g_autoptr(GVariant) map = g_variant_get_child_value(packed, 0);
    g_autoptr(GVariant) bytes = g_variant_get_child_value(packed, 1);
    message->map = value_unpack(map);
    message->bytes = g_variant_get_data_as_bytes(bytes);
    return WIRE_RECEIVED;
}
