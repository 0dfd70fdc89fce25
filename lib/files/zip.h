/*
 * The members of a zip archive, as blobs. libarchive only streams a member from its start, and a
 * tensor has to be read at any offset, on several threads, long after the archive was listed.
 */
#pragma once

#include "lib/files/blob.h"

#define ZIP_MAGIC "PK\3\4"

typedef struct {
    char *name;
    uint64_t header_at, compressed_size, size;
    uint32_t crc;
    uint16_t method, flags;
} ZipMember;

typedef struct {
    Blob *file;
    GArray *members; /* ZipMember, in the archive's order. */
    /* It was truncated, and has no directory. Only the complete members are listed. */
    gboolean is_unfinished;
    gboolean trusts_stored; /* Set by a reader for which stored members need have no checksum. */
} Zip;

Zip *zip_read(Blob *file, GError **error);
void zip_free(Zip *zip);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Zip, zip_free)

Blob *zip_open_member(const Zip *zip, const ZipMember *member, GError **error);

/* From the first bytes of a file: its first member's name, or NULL if it is no zip archive. */
char *zip_first_name(const unsigned char *head, size_t size);
/* A folder, or what macOS adds to an archive. */
gboolean zip_is_metadata(const ZipMember *member);
