#include "lib/files/table-probe.h"

#include "lib/files/text-file.h"

gboolean
table_probe_has_floats(const char *path)
{
    unsigned char head[4096];
    g_autoptr(Blob) file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? blob_open(path, NULL) : NULL;
    size_t size = file != NULL ? MIN(blob_size(file), sizeof head) : 0;
    return size > 0 && blob_read(file, 0, size, head) == 0 &&
           text_file_has_floats(&(TspRequest){
               .path = path, .size = blob_size(file), .head = head, .head_size = size});
}
