/* Messages between the runner and a worker: a map, and perhaps some bytes. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

/* The descriptors that a worker starts with. */
enum {
    WIRE_SOCKET = 3,
    WIRE_MEMORY = 4
};

/* Among a run's TSP_LAUNCH_* flags, but not for the backend: it is the run whose results count. */
#define WIRE_FIRST_RUN (1u << 31)

typedef struct {
    TspValue map; /* Its "type" says what it is. */
    GBytes *bytes;
} Message;

void message_clear(Message *message);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Message, message_clear)
gboolean message_is(const Message *message, const char *type);

typedef enum {
    WIRE_RECEIVED,
    WIRE_CLOSED,
    WIRE_TIMED_OUT
} WireStatus;

/* FALSE where the other end has gone. */
gboolean wire_send(int socket, const TspValue *items, size_t count, const void *bytes, size_t size);
/* `deadline` is on GLib's monotonic clock; G_MAXINT64 waits for ever. */
WireStatus wire_receive(int socket, gint64 deadline, Message *message);

#define WIRE_SEND(socket, ...)                                                                     \
    wire_send(socket, (const TspValue[]){__VA_ARGS__},                                             \
              sizeof((const TspValue[]){__VA_ARGS__}) / sizeof(TspValue), NULL, 0)
