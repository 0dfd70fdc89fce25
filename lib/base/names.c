#include "lib/base/names.h"

#include <string.h>
#include <sys/stat.h>

enum {
    LONGEST_COMPARED = 64,
    MOST_LISTED = 16
};

/* Edit distance that ignores case, and counts swapping two neighbours as one edit. */
static size_t
edit_distance(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strlen(b);
    if (a_length > LONGEST_COMPARED || b_length > LONGEST_COMPARED)
        return G_MAXSIZE;

    size_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t differs = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            cost[i][j] = MIN(cost[i - 1][j - 1] + differs, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

const char *
names_nearest(const char *word, const GPtrArray *names)
{
    const char *nearest = NULL;
    size_t least = MIN((strlen(word) + 1) / 3, 3) + 1;
    for (guint i = 0; i < names->len; i++) {
        size_t distance = edit_distance(word, names->pdata[i]);
        if (distance < least) {
            least = distance;
            nearest = names->pdata[i];
        }
    }
    return nearest;
}

char *
names_suggest(const char *word, const GPtrArray *names)
{
    const char *nearest = names_nearest(word, names);
    if (nearest != NULL)
        return g_strdup_printf("; did you mean '%s'?", nearest);

    GString *list = g_string_new(names->len > 0 ? "; expected " : "");
    for (guint i = 0; i < MIN(names->len, MOST_LISTED); i++) {
        if (i > 0)
            g_string_append(list, i + 1 == names->len ? " or " : ", ");
        g_string_append(list, names->pdata[i]);
    }
    if (names->len > MOST_LISTED)
        g_string_append_printf(list, " or one of %u more", names->len - MOST_LISTED);
    return g_string_free(list, FALSE);
}

int
names_compare_natural(const char *a, const char *b)
{
    const char *left = a, *right = b;
    while (*left != '\0' || *right != '\0') {
        if (!g_ascii_isdigit(*left) || !g_ascii_isdigit(*right)) {
            if (*left != *right)
                return (unsigned char)*left - (unsigned char)*right;
            left++;
            right++;
            continue;
        }
        left += strspn(left, "0");
        right += strspn(right, "0");
        size_t left_digits = strspn(left, "0123456789"), right_digits = strspn(right, "0123456789");
        if (left_digits != right_digits)
            return left_digits < right_digits ? -1 : 1;
        int order = memcmp(left, right, left_digits);
        if (order != 0)
            return order;
        left += left_digits;
        right += right_digits;
    }
    return strcmp(a, b);
}

GPtrArray *
names_split(const char *joined)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char **parts = g_strsplit(joined, "|", -1);
    for (char **part = parts; *part != NULL; part++)
        g_ptr_array_add(names, *part);
    return names;
}

size_t
names_stem_length(const char *path)
{
    const char *dot = strrchr(path, '.');
    gboolean is_extension = dot != NULL && dot != path && dot[-1] != '/' &&
                            g_ascii_isalpha(dot[1]) && strchr(dot, '/') == NULL;
    return is_extension ? (size_t)(dot - path) : strlen(path);
}

char *
names_without_shard(const char *stem)
{
    static const char pattern[] = "-00000-of-00000";
    size_t length = strlen(stem), suffix = sizeof pattern - 1;
    gboolean is_shard = length > suffix;
    for (size_t i = 0; is_shard && i < suffix; i++) {
        char own = stem[length - suffix + i];
        is_shard = pattern[i] == '0' ? g_ascii_isdigit(own) : own == pattern[i];
    }
    return g_strndup(stem, length - (is_shard ? suffix : 0));
}

gboolean
names_is_one_of(const char *path, const char *const *words)
{
    const char *start = path + strlen(path);
    while (start > path && start[-1] != '/' && start[-1] != ':' && start[-1] != '.')
        start--;
    if (g_ascii_strncasecmp(start, "MPI_", 4) == 0 || g_ascii_strncasecmp(start, "nccl", 4) == 0)
        start += 4;
    char plain[32];
    size_t length = 0;
    for (; *start != '\0' && length < sizeof plain - 1; start++) {
        if (*start != '_')
            plain[length++] = g_ascii_tolower(*start);
    }
    plain[length] = '\0';
    while (*words != NULL && (**words != *plain || !g_str_equal(*words, plain)))
        words++;
    return *words != NULL;
}

gboolean
names_are_one_file(const char *a, const char *b)
{
    struct stat left, right;
    return a != NULL && b != NULL && stat(a, &left) == 0 && stat(b, &right) == 0 &&
           left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}
