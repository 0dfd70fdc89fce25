#include "lib/base/numeral.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define DIGITS "0123456789"
#define MINUS_SIGN "\xe2\x88\x92"

enum {
    LONGEST = 400 /* "%f" prints the largest double in 316 characters. */
};

/* The digits before any exponent, with the marks between them. */
typedef struct {
    char digits[LONGEST];
    size_t length, last_group;
    guint marks;
    char first_mark, last_mark;
    gboolean starts_grouped; /* Up to its last mark, it has the form of grouped thousands. */
    const char *rest;
} Mantissa;

/* Its length in bytes, or 0. Apostrophes and the kinds of space all become ' '. */
static size_t
take_mark(const char *text, char *mark)
{
    static const char *const others[] = {"'", " ", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"};
    *mark = *text;
    if (*text == '.' || *text == ',')
        return 1;
    *mark = ' ';
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        if (*text == *others[i] && g_str_has_prefix(text, others[i]))
            return strlen(others[i]);
    }
    return 0;
}

static gboolean
take_mantissa(const char *text, Mantissa *mantissa)
{
    mantissa->length = mantissa->marks = 0;
    mantissa->starts_grouped = *text != '0';
    for (;;) {
        size_t group = mantissa->last_group = strspn(text, DIGITS);
        if (mantissa->length + group >= LONGEST)
            return FALSE;
        memcpy(mantissa->digits + mantissa->length, text, group);
        mantissa->length += group;
        mantissa->rest = text += group;
        char mark = 0;
        size_t size = take_mark(text, &mark);
        if (size == 0)
            return mantissa->length > 0;
        if (mantissa->marks++ == 0) {
            mantissa->first_mark = mark;
            mantissa->starts_grouped &= group >= 1 && group <= 3;
        } else {
            mantissa->starts_grouped &= group == 3 && mantissa->last_mark == mantissa->first_mark;
        }
        mantissa->last_mark = mark;
        text += size;
    }
}

/* NaN and the infinities, also as Microsoft's C library and spreadsheets write them. */
static gboolean
read_nonfinite(const char *text, double *number)
{
    static const char *const nans[] = {"nan",     "nan(ind)", "nan(snan)", "1.#ind",
                                       "1.#qnan", "1.#snan",  "#num!",     "#div/0!"};
    static const char *const infinities[] = {"inf", "infinity", "1.#inf", "\xe2\x88\x9e"};
    if (g_ascii_isdigit(*text) && !g_str_has_prefix(text, "1.#"))
        return FALSE;
    size_t length = strlen(text);
    while (*text == '1' && text[length - 1] == '0')
        length--;
    for (size_t i = 0; i < G_N_ELEMENTS(nans) + G_N_ELEMENTS(infinities); i++) {
        const char *word = i < G_N_ELEMENTS(nans) ? nans[i] : infinities[i - G_N_ELEMENTS(nans)];
        *number = i < G_N_ELEMENTS(nans) ? NAN : INFINITY;
        if (strlen(word) == length && g_ascii_strncasecmp(text, word, length) == 0)
            return TRUE;
    }
    return FALSE;
}

/* Fortran writes a D. */
static gboolean
read_exponent(const char *text, int *exponent)
{
    if (*text == '\0')
        return TRUE;
    const char *digits = text + 1 + (text[1] == '+' || text[1] == '-');
    size_t count = strspn(digits, DIGITS);
    if (strchr("eEdD", *text) == NULL || count == 0 || count > 4 || digits[count] != '\0')
        return FALSE;
    *exponent = (int)g_ascii_strtoll(text + 1, NULL, 10);
    return TRUE;
}

/* Whether the last mark starts a fraction. Sets the numeral's `decimal_mark`. */
static NumeralKind
resolve_decimal_mark(const Mantissa *mantissa, char decimal_mark, Numeral *numeral)
{
    char last = mantissa->last_mark;
    if (mantissa->marks == 0)
        return NUMERAL_INTEGER;
    gboolean may_group = mantissa->starts_grouped && mantissa->last_group == 3 &&
                         last == mantissa->first_mark && *mantissa->rest == '\0';
    gboolean may_divide =
        last != ' ' &&
        (mantissa->marks == 1 || (mantissa->starts_grouped && last != mantissa->first_mark));
    if (may_group && may_divide) {
        return decimal_mark == last || (decimal_mark == 0 && last == '.') ? NUMERAL_REAL
               : decimal_mark != 0                                        ? NUMERAL_INTEGER
                                                                          : NUMERAL_AMBIGUOUS;
    }
    if (may_divide)
        numeral->decimal_mark = last;
    else if (may_group && last != ' ')
        numeral->decimal_mark = last == '.' ? ',' : '.';
    return may_divide ? NUMERAL_REAL : may_group ? NUMERAL_INTEGER : NUMERAL_NONE;
}

NumeralKind
numeral_read(const char *text, char decimal_mark, Numeral *numeral)
{
    *numeral = (Numeral){0};
    gboolean has_minus_sign = g_str_has_prefix(text, MINUS_SIGN);
    int sign = *text == '-' || has_minus_sign ? -1 : 1;
    text += has_minus_sign ? strlen(MINUS_SIGN) : *text == '-' || *text == '+';
    if (read_nonfinite(text, &numeral->real)) {
        numeral->real *= sign;
        return NUMERAL_REAL;
    }
    Mantissa mantissa;
    if (!take_mantissa(text, &mantissa) || !read_exponent(mantissa.rest, &numeral->last_place))
        return NUMERAL_NONE;
    NumeralKind kind = resolve_decimal_mark(&mantissa, decimal_mark, numeral);
    if (kind == NUMERAL_NONE || kind == NUMERAL_AMBIGUOUS)
        return kind;

    mantissa.digits[mantissa.length] = '\0';
    errno = 0;
    if (kind == NUMERAL_INTEGER && *mantissa.rest == '\0') {
        numeral->integer = sign * g_ascii_strtoll(mantissa.digits, NULL, 10);
        numeral->real = (double)numeral->integer;
        if (errno == 0)
            return NUMERAL_INTEGER;
    }
    numeral->last_place -= kind == NUMERAL_REAL ? (int)mantissa.last_group : 0;
    char plain[LONGEST + 16];
    g_snprintf(plain, sizeof plain, "%se%d", mantissa.digits, numeral->last_place);
    numeral->real = sign * g_ascii_strtod(plain, NULL);
    /* No program prints a number out of range, so this is an identifier such as "12e4567". */
    return isfinite(numeral->real) ? NUMERAL_REAL : NUMERAL_NONE;
}

gboolean
numeral_list_starts(const char *text, size_t size)
{
    if (size == 0 || strchr("[ta \n", *text) == NULL)
        return FALSE;
    g_autofree char *start = g_strndup(text, MIN(size, LONGEST));
    return (strchr(start, '[') != NULL || strchr(start, '(') != NULL) &&
           g_regex_match_simple("^\\s*((tensor|array)\\(|\\[)[\\[\\s]*(-?\\d+[,\\s]+)*"
                                "-?(\\d+\\.\\d*(e[-+]?\\d+)?|\\d+e[-+]\\d+|nan|inf|infinity)"
                                "(,|\\)|\\s+[-\\dni]|\\s*\\]\\s*([,\\[\\])]|$))",
                                start, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}
