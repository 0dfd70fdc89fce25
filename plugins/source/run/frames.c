#include "plugins/source/run/frames.h"

#include <errno.h>
#include <string.h>

enum {
    READ_BYTES = 128 << 10,
    /* A multiple of the file's size. Without a limit, a crafted file could take quadratic time. */
    SEARCH_EFFORT = 16
};

void
frames_clear(Frames *frames)
{
    g_free(frames->buffer);
    *frames = (Frames){0};
}

void
frames_open(Frames *frames, Files *files, const RunFile *member)
{
    *frames = (Frames){files, member, .buffer = frames->buffer, .capacity = frames->capacity};
}

/* NULL unless the file has `size` bytes at `offset`. */
static const unsigned char *
bytes_at(Frames *frames, uint64_t offset, size_t size)
{
    if (offset >= frames->buffer_start && offset - frames->buffer_start + size <= frames->buffered)
        return frames->buffer + (offset - frames->buffer_start);
    if (offset + size > frames->member->size)
        return NULL;
    size_t wanted = MIN(MAX(size, READ_BYTES), frames->member->size - offset);
    if (wanted > frames->capacity) {
        g_free(frames->buffer);
        frames->buffer = g_try_malloc(wanted);
        frames->capacity = frames->buffer != NULL ? wanted : 0;
    }
    ssize_t got = frames->buffer != NULL
                      ? files_read(frames->files, frames->member, offset, wanted, frames->buffer)
                      : -1;
    frames->failure = got < 0 ? errno : frames->failure;
    frames->buffer_start = offset;
    frames->buffered = (size_t)MAX(got, 0);
    return frames->buffered >= size ? frames->buffer : NULL;
}

static gboolean
frame_at(Frames *frames, uint64_t offset, Frame *frame)
{
    const unsigned char *head = bytes_at(frames, offset, FRAME_HEAD_BYTES);
    if (head == NULL || !frame_read_head(head, frame) ||
        (head = bytes_at(frames, offset, FRAME_HEAD_BYTES + frame->size)) == NULL)
        return FALSE;
    frame->payload = (const char *)head + FRAME_HEAD_BYTES;
    if (frame_is_intact(head, frame, offset))
        return TRUE;
    frames->searched += frame->size;
    return FALSE;
}

gboolean
frames_next(Frames *frames, Frame *frame)
{
    if (!frame_at(frames, frames->offset, frame))
        return FALSE;
    frames->offset += FRAME_HEAD_BYTES + frame->size;
    return TRUE;
}

gboolean
frames_recover(Frames *frames)
{
    Frame frame;
    for (uint64_t offset = frames->offset + 1;
         frames->searched / SEARCH_EFFORT <= frames->member->size; offset++) {
        const unsigned char *next = bytes_at(frames, offset, 1);
        if (next == NULL)
            break;
        if (*next == FRAME_MARK && frame_at(frames, offset, &frame)) {
            frames->offset = offset;
            return TRUE;
        }
    }
    return FALSE;
}
