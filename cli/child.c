#include "cli/child.h"

#include "lib/base/format.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static G_GNUC_NORETURN void
exec_child(char **arguments, const sigset_t *mask, const struct sigaction *on_child)
{
    sigaction(SIGCHLD, on_child, NULL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(arguments[0], arguments);
    int code = errno;
    fprintf(stderr, "tenspect: cannot run %s: %s\n", format_printable(arguments[0]),
            g_strerror(code));
    _exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE);
}

int
child_run(char **arguments)
{
    static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGCHLD};
    sigset_t awaited, before;
    sigemptyset(&awaited);
    for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++)
        sigaddset(&awaited, passed_on[i]);
    struct sigaction on_child;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    sigprocmask(SIG_BLOCK, &awaited, &before);

    pid_t child = fork();
    if (child == 0)
        exec_child(arguments, &before, &on_child);
    if (child < 0)
        fprintf(stderr, "tenspect: cannot start a process: %s\n", g_strerror(errno));
    int status = W_EXITCODE(EXIT_NOT_RUNNABLE, 0);
    while (child > 0 && waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t received;
        /* What the terminal sends has reached the child too. */
        if (sigwaitinfo(&awaited, &received) > 0 && received.si_signo != SIGCHLD &&
            received.si_code != SI_KERNEL && received.si_pid != child)
            kill(child, received.si_signo);
    }
    while (sigtimedwait(&awaited, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &before, NULL);

    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    fprintf(stderr, "tenspect: the command was ended by signal %d (%s)\n", WTERMSIG(status),
            g_strsignal(WTERMSIG(status)));
    return 128 + WTERMSIG(status);
}
