#include "lib/base/quantity.h"

#include <math.h>

static const char prefixes[] = "KMGTP";

/* Returns the unit after the number, or NULL. */
static const char *
parse_number(const char *text, double *number)
{
    char *end = NULL;
    *number = g_ascii_strtod(text, &end);
    gboolean is_decimal = (size_t)(end - text) == strspn(text, "0123456789.");
    return end != text && is_decimal ? end + strspn(end, " ") : NULL;
}

gboolean
quantity_parse_bytes(const char *text, uint64_t *bytes)
{
    double number = 0;
    const char *unit = parse_number(text, &number);
    if (unit == NULL)
        return FALSE;
    const char *prefix = *unit != '\0' ? strchr(prefixes, g_ascii_toupper(*unit)) : NULL;
    if (prefix != NULL) {
        number = ldexp(number, 10 * (int)(prefix - prefixes + 1));
        unit += unit[1] == 'i' ? 2 : 1;
    }
    if ((*unit != '\0' && g_ascii_strcasecmp(unit, "B") != 0) || number >= 0x1p62)
        return FALSE;
    *bytes = (uint64_t)number;
    return TRUE;
}

gboolean
quantity_parse_seconds(const char *text, double *seconds)
{
    static const char units[] = "smhdw";
    static const double lengths[] = {1, 60, 3600, 86400, 604800};
    const char *unit = parse_number(text, seconds);
    const char *known = unit != NULL && strlen(unit) == 1 ? strchr(units, *unit) : NULL;
    if (known != NULL)
        *seconds *= lengths[known - units];
    return known != NULL;
}

Word
quantity_format_bytes(uint64_t bytes)
{
    double number = (double)bytes;
    int power = 0;
    for (; number >= 999.5 && power < (int)strlen(prefixes); power++)
        number /= 1024;
    Word word;
    g_snprintf(word.text, sizeof word.text, "%s %.*s%sB", format_digits(number, 3).text, power > 0,
               prefixes + MAX(power - 1, 0), power > 0 ? "i" : "");
    return word;
}
