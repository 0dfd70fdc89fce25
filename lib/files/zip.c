/* The records and their offsets are those of PKWARE's APPNOTE.TXT, section 4.3. */
#include "lib/files/zip.h"

#include "lib/files/checksum.h"
#include "lib/files/inflate.h"

#define DESCRIPTOR_MAGIC "PK\7\10"
#define DAMAGED "the zip directory is damaged"

enum {
    LOCAL_BYTES = 30,
    CENTRAL_BYTES = 46,
    END_BYTES = 22,
    LOCATOR_BYTES = 20,
    END64_BYTES = 56,
    DESCRIPTOR_BYTES = 16,
    DESCRIPTOR64_BYTES = 24,
    LONGEST_FIELD = 0xFFFF,
    FLAG_ENCRYPTED = 1 << 0,
    FLAG_SIZES_FOLLOW = 1 << 3,
    METHOD_STORED = 0,
    METHOD_DEFLATED = 8,
    BEST_DEFLATE_RATIO = 1032,
    MOST_MEMBERS = 1000000,
    LARGEST_DIRECTORY = 128 << 20
};

/* Fields of all ones have their values in the zip64 extra field, in this order. */
static void
widen_fields(ZipMember *member, const unsigned char *extra, size_t size)
{
    uint64_t *fields[] = {&member->size, &member->compressed_size, &member->header_at};
    for (size_t at = 0; at + 4 <= size;) {
        size_t end = MIN(size, at + 4 + little_endian(extra + at + 2, 2));
        gboolean is_zip64 = little_endian(extra + at, 2) == 1;
        at += 4;
        for (size_t i = 0; is_zip64 && i < G_N_ELEMENTS(fields) && at + 8 <= end; i++) {
            if (*fields[i] == G_MAXUINT32) {
                *fields[i] = little_endian(extra + at, 8);
                at += 8;
            }
        }
        at = end;
    }
}

/* `fields` is where a header has the flags. From there on, local and central ones are alike. */
static ZipMember
parse_header(const unsigned char *fields, const unsigned char *name, uint64_t header_at)
{
    size_t name_size = little_endian(fields + 20, 2);
    ZipMember member = {.name = g_strndup((const char *)name, name_size),
                        .header_at = header_at,
                        .compressed_size = little_endian(fields + 12, 4),
                        .size = little_endian(fields + 16, 4),
                        .crc = (uint32_t)little_endian(fields + 8, 4),
                        .method = (uint16_t)little_endian(fields + 2, 2),
                        .flags = (uint16_t)little_endian(fields, 2)};
    widen_fields(&member, name + name_size, little_endian(fields + 22, 2));
    return member;
}

/* The bytes of the name and the extra field. */
static size_t
variable_size(const unsigned char *fields)
{
    return little_endian(fields + 20, 2) + little_endian(fields + 22, 2);
}

static gboolean
check_limits(const Zip *zip, uint64_t directory_size, GError **error)
{
    if (zip->members->len > MOST_MEMBERS)
        return refuse_excess(error, "the archive is over the limit of %d members", MOST_MEMBERS);
    return directory_size <= LARGEST_DIRECTORY ||
           refuse_excess(error, "the zip directory is over the limit of %d MiB",
                         LARGEST_DIRECTORY >> 20);
}

typedef struct {
    uint64_t start, size;
    /* The real offset of the end records. If there are none, find_directory() leaves it. */
    uint64_t end;
} ZipDirectory;

static gboolean
find_directory(Blob *file, ZipDirectory *directory, GError **error)
{
    size_t size = MIN(blob_size(file), END_BYTES + LONGEST_FIELD);
    uint64_t start = blob_size(file) - size;
    g_autofree unsigned char *tail = g_malloc(size + 1);
    if (!blob_get(file, start, size, tail, "the zip directory", error))
        return FALSE;
    for (size_t at = size; at >= END_BYTES; at--) {
        const unsigned char *record = tail + at - END_BYTES;
        if (memcmp(record, "PK\5\6", 4) != 0 || little_endian(record + 20, 2) != size - at)
            continue;
        *directory = (ZipDirectory){little_endian(record + 16, 4), little_endian(record + 12, 4),
                                    start + at - END_BYTES};
        unsigned char wide[END64_BYTES + LOCATOR_BYTES];
        if (directory->end >= sizeof wide &&
            blob_read(file, directory->end - sizeof wide, sizeof wide, wide) == 0 &&
            memcmp(wide, "PK\6\6", 4) == 0 && memcmp(wide + END64_BYTES, "PK\6\7", 4) == 0)
            *directory = (ZipDirectory){little_endian(wide + 48, 8), little_endian(wide + 40, 8),
                                        directory->end - sizeof wide};
        return TRUE;
    }
    return TRUE;
}

static gboolean
read_directory(Zip *zip, const ZipDirectory *directory, GError **error)
{
    if (directory->start > directory->end || directory->size != directory->end - directory->start)
        return refuse(error, "the zip directory is not where it says it is: the file is damaged, "
                             "or several archives were written into it");
    if (!check_limits(zip, directory->size, error))
        return FALSE;
    g_autofree unsigned char *records = g_try_malloc(directory->size + 1);
    if (records == NULL)
        return refuse(error, "there is not enough memory for the zip directory");
    if (!blob_get(zip->file, directory->start, directory->size, records, "the zip directory",
                  error))
        return FALSE;

    for (uint64_t at = 0, room = directory->start; at < directory->size;) {
        const unsigned char *record = records + at;
        if (directory->size - at < CENTRAL_BYTES || memcmp(record, "PK\1\2", 4) != 0)
            return refuse(error, DAMAGED);
        at += CENTRAL_BYTES + variable_size(record + 8) + little_endian(record + 32, 2);
        if (at > directory->size)
            return refuse(error, DAMAGED);
        ZipMember member =
            parse_header(record + 8, record + CENTRAL_BYTES, little_endian(record + 42, 4));
        g_array_append_val(zip->members, member);
        if (!check_limits(zip, 0, error))
            return FALSE;
        /* Overlapping members would let a small file take unbounded time. */
        if (__builtin_sub_overflow(room, member.compressed_size, &room))
            return refuse(error, DAMAGED ": its members take more than the file has");
    }
    return TRUE;
}

/* Returns the size of the data descriptor at `at` if it records `length` bytes, or else 0. */
static size_t
take_descriptor(Blob *file, uint64_t at, uint64_t length, ZipMember *member)
{
    unsigned char record[DESCRIPTOR64_BYTES + 2] = {0};
    size_t left = MIN(sizeof record, blob_size(file) - at);
    if (left < DESCRIPTOR_BYTES || blob_read(file, at, left, record) != 0)
        return 0;
    /* The sizes' width is not recorded, but 32-bit ones are followed by a record or the end. */
    gboolean is_wide = left >= DESCRIPTOR64_BYTES && little_endian(record + 8, 8) == length &&
                       (length > 0 || memcmp(record + DESCRIPTOR_BYTES, "PK", 2) != 0);
    size_t width = is_wide ? 8 : 4;
    if (little_endian(record + 8, width) != length)
        return 0;
    member->crc = (uint32_t)little_endian(record + 4, 4);
    member->compressed_size = length;
    member->size = little_endian(record + 8 + width, width);
    return is_wide ? DESCRIPTOR64_BYTES : DESCRIPTOR_BYTES;
}

/* Returns where the member ends, or 0 if it is truncated. */
static uint64_t
find_end(Blob *file, uint64_t data_at, ZipMember *member)
{
    uint64_t size = blob_size(file);
    if (!(member->flags & FLAG_SIZES_FOLLOW)) {
        /* Python writes the sizes as zero, and fills them in once the member is complete. */
        gboolean is_whole = member->compressed_size > 0 ? member->compressed_size <= size - data_at
                                                        : blob_has_at(file, data_at, "PK", 2);
        return is_whole ? data_at + member->compressed_size : 0;
    }
    unsigned char piece[16 << 10];
    for (uint64_t at = data_at; at + DESCRIPTOR_BYTES <= size; at += sizeof piece - 3) {
        size_t length = MIN(sizeof piece, size - at);
        if (blob_read(file, at, length, piece) != 0)
            return 0;
        for (const unsigned char *found = piece;
             (found = memmem(found, piece + length - found, DESCRIPTOR_MAGIC, 4)) != NULL;
             found++) {
            uint64_t end = at + (found - piece);
            size_t taken = take_descriptor(file, end, end - data_at, member);
            if (taken > 0)
                return end + taken;
        }
    }
    return 0;
}

static gboolean
scan_local_headers(Zip *zip, GError **error)
{
    zip->is_unfinished = TRUE;
    g_autofree unsigned char *variable = g_malloc(2 * LONGEST_FIELD);
    unsigned char header[LOCAL_BYTES];
    for (uint64_t at = 0, names = 0; blob_read(zip->file, at, sizeof header, header) == 0;) {
        size_t size = variable_size(header + 6);
        if (memcmp(header, ZIP_MAGIC, 4) != 0 ||
            blob_read(zip->file, at + LOCAL_BYTES, size, variable) != 0)
            break;
        ZipMember member = parse_header(header + 6, variable, 0);
        member.header_at = at;
        at = find_end(zip->file, at + LOCAL_BYTES + size, &member);
        if (at == 0) {
            g_free(member.name);
            break;
        }
        g_array_append_val(zip->members, member);
        if (!check_limits(zip, names += strlen(member.name), error))
            return FALSE;
    }
    return zip->members->len > 0 ||
           refuse_truncated(error, "the zip archive has no directory, and no whole member");
}

static void
clear_member(void *member)
{
    g_free(((ZipMember *)member)->name);
}

Zip *
zip_read(Blob *file, GError **error)
{
    g_autoptr(Zip) zip = g_new(Zip, 1);
    *zip = (Zip){blob_ref(file), g_array_new(FALSE, FALSE, sizeof(ZipMember))};
    g_array_set_clear_func(zip->members, clear_member);

    ZipDirectory directory = {.end = G_MAXUINT64};
    gboolean listed = find_directory(file, &directory, error);
    if (listed && directory.end != G_MAXUINT64)
        listed = read_directory(zip, &directory, error);
    else if (listed)
        listed = blob_has_at(file, 0, ZIP_MAGIC, 4) ? scan_local_headers(zip, error)
                                                    : refuse(error, "not a zip archive");
    return listed ? g_steal_pointer(&zip) : NULL;
}

void
zip_free(Zip *zip)
{
    blob_unref(zip->file);
    g_array_unref(zip->members);
    g_free(zip);
}

static gboolean
check_member(const ZipMember *member, GError **error)
{
    if (member->flags & FLAG_ENCRYPTED)
        return refuse(error, "it is encrypted");
    if (member->method != METHOD_STORED && member->method != METHOD_DEFLATED)
        return refuse(error, "it is compressed by zip method %d; only deflate is read",
                      member->method);
    if (member->method == METHOD_STORED
            ? member->size != member->compressed_size
            : member->size / BEST_DEFLATE_RATIO > member->compressed_size)
        return refuse(error,
                      "it claims %" G_GUINT64_FORMAT " bytes, which its %" G_GUINT64_FORMAT
                      " in the archive cannot hold",
                      member->size, member->compressed_size);
    return TRUE;
}

Blob *
zip_open_member(const Zip *zip, const ZipMember *member, GError **error)
{
    unsigned char header[LOCAL_BYTES];
    if (!check_member(member, error) ||
        !blob_get(zip->file, member->header_at, sizeof header, header, "its zip header", error))
        return NULL;
    g_autoptr(Blob) data =
        blob_part(zip->file, member->header_at + LOCAL_BYTES + variable_size(header + 6),
                  member->compressed_size);
    if (data == NULL || memcmp(header, ZIP_MAGIC, 4) != 0) {
        (void)refuse(error, "it is not where the zip directory says it is");
        return NULL;
    }
    if (member->method == METHOD_DEFLATED)
        return blob_inflate(data, member->size, member->crc);
    return zip->trusts_stored ? g_steal_pointer(&data) : blob_checksummed(data, member->crc);
}

char *
zip_first_name(const unsigned char *head, size_t size)
{
    if (size < LOCAL_BYTES || memcmp(head, ZIP_MAGIC, 4) != 0)
        return NULL;
    return g_strndup((const char *)head + LOCAL_BYTES,
                     MIN(little_endian(head + 26, 2), size - LOCAL_BYTES));
}

gboolean
zip_is_metadata(const ZipMember *member)
{
    return g_str_has_suffix(member->name, "/") || g_str_has_prefix(member->name, "__MACOSX/");
}
