/* Goes through the frames of one file, and past damage. */
#pragma once

#include "lib/run/frame.h"
#include "plugins/source/run/files.h"

typedef struct {
    Files *files;
    const RunFile *member;
    uint64_t offset; /* Of the next frame. */
    unsigned char *buffer;
    uint64_t buffer_start;
    size_t buffered, capacity;
    uint64_t searched; /* Bytes that were hashed in looking for a frame after damage. */
    int failure;       /* An errno value. */
} Frames;

void frames_clear(Frames *frames);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Frames, frames_clear)
/* Start from a zeroed one. */
void frames_open(Frames *frames, Files *files, const RunFile *member);

/* FALSE, without moving, where no intact frame starts. The payload lasts until the next call. */
gboolean frames_next(Frames *frames, Frame *frame);
/* Moves to the next intact frame, if there is one. */
gboolean frames_recover(Frames *frames);
