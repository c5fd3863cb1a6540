/* frame.h - the bytes of a journal: its header, and its checked, compressed frames. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { FRAME_FIRST_OFFSET = 16 };

typedef enum {
    FRAME_WHOLE,
    FRAME_END,     /* The file ends here, or with a write that was cut short. */
    FRAME_DAMAGED, /* With an error. */
} FrameState;

void frame_append_file_header(GByteArray *out);
void frame_append(GByteArray *out, const GByteArray *records);

/* A file that is foreign, or of a later format, is FRAME_DAMAGED too. */
FrameState frame_read_file_header(int fd, GError **error);

/* Reads the frame at *offset into `records`, and moves past it if it is whole. */
FrameState frame_read(int fd, uint64_t *offset, GByteArray *records, GError **error);
