#include "cli/process.h"

#include "cli/commands.h"
#include "lib/base/names.h"
#include "lib/base/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void
remove_temporaries_and_die(int number)
{
    temporary_remove_all();
    signal(number, SIG_DFL);
    raise(number);
}

/* Unlike SIG_IGN, this is not handed down to a recorded command. */
static void
let_the_write_fail(G_GNUC_UNUSED int number)
{
}

static void
handle_unless_ignored(int number, void (*handler)(int))
{
    struct sigaction before;
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
        sigaction(number, &(struct sigaction){.sa_handler = handler}, NULL);
}

void
process_prepare(void)
{
    /* Otherwise a later open() would get its number. The wrong mode keeps its use an error. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU};
    for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++)
        handle_unless_ignored(fatal[i], remove_temporaries_and_die);
    handle_unless_ignored(SIGXFSZ, let_the_write_fail);
}

void
process_check_output(void)
{
    if (!ferror(stdout))
        return;
    fprintf(stderr, "tenspect: cannot write the output: %s\n", g_strerror(errno));
    temporary_remove_all();
    _exit(EXIT_TROUBLE);
}

void
process_make_way_for(const char *path)
{
    /* A terminal or /dev/null keeps no file that the text could spoil. */
    struct stat file;
    if (names_are_one_file(path, "/dev/stdout") && stat(path, &file) == 0 && !S_ISCHR(file.st_mode))
        dup2(STDERR_FILENO, STDOUT_FILENO);
}
