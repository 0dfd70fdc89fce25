/* Preloaded, it does what many programs do first. */
#include <locale.h>
#include <stdlib.h>

static __attribute__((constructor)) void
adopt_locale(void)
{
    if (setlocale(LC_ALL, "") == NULL || *localeconv()->decimal_point != ',')
        abort();
}
