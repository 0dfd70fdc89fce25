#include "lib/gpu/compiler.h"

#include "lib/gpu/rtc.h"
#include "lib/kernels/toolchain.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LAST_WORDS_BYTES = 1000
};

struct Compiler {
    pid_t pid; /* 0 once it has been reaped. */
    int socket;
    int output; /* What it prints, which matters only if it dies. */
};

static gboolean
send_variant(int socket, GVariant *variant)
{
    gsize size = g_variant_get_size(variant);
    return send(socket, &size, sizeof size, MSG_NOSIGNAL) == sizeof size &&
           send(socket, g_variant_get_data(variant), size, MSG_NOSIGNAL) == (ssize_t)size;
}

static GVariant *
receive_variant(int socket, const char *type)
{
    gsize size = 0;
    g_autofree char *data =
        recv(socket, &size, sizeof size, MSG_WAITALL) == sizeof size ? g_try_malloc(size) : NULL;
    if (data == NULL || recv(socket, data, size, MSG_WAITALL) != (ssize_t)size)
        return NULL;
    g_autoptr(GBytes) bytes = g_bytes_new_take(g_steal_pointer(&data), size);
    return g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(type), bytes, FALSE));
}

G_NORETURN static void
serve(int socket, int output)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    while (TRUE) {
        g_autoptr(GVariant) request = receive_variant(socket, RTC_REQUEST_TYPE);
        g_autoptr(GVariant) reply = request != NULL ? rtc_serve(request) : NULL;
        if (reply == NULL || !send_variant(socket, reply))
            _exit(0);
    }
}

Compiler *
compiler_start(const TspHost *host)
{
    int sockets[2] = {-1, -1}, output = memfd_create("compiler", MFD_CLOEXEC);
    gboolean ready =
        output >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0;
    pid_t pid = ready ? fork() : -1;
    if (pid < 0)
        host->fail(host, "cannot start a process for the compiler: %s", g_strerror(errno));
    close(sockets[pid == 0 ? 0 : 1]);
    if (pid == 0)
        serve(sockets[1], output);
    Compiler *compiler = g_memdup2(&(Compiler){MAX(pid, 0), sockets[0], output}, sizeof(Compiler));
    if (pid < 0)
        g_clear_pointer(&compiler, compiler_stop);
    return compiler;
}

void
compiler_stop(Compiler *compiler)
{
    close(compiler->socket);
    close(compiler->output);
    if (compiler->pid != 0)
        waitpid(compiler->pid, NULL, 0);
    g_free(compiler);
}

static void
explain_death(const TspHost *host, Compiler *compiler, const char *file, const char *architecture)
{
    int status = 0;
    if (compiler->pid != 0)
        waitpid(compiler->pid, &status, 0);
    compiler->pid = 0;
    char words[LAST_WORDS_BYTES + 1] = "";
    off_t start = MAX(lseek(compiler->output, 0, SEEK_END), LAST_WORDS_BYTES) - LAST_WORDS_BYTES;
    gboolean spoke = pread(compiler->output, words, LAST_WORDS_BYTES, start) > 0;
    host->fail(host,
               "%s died%s%s while compiling %s for '%s'; most often, this release does not know "
               "that architecture%s%s",
               vendor.compiler_name, WIFSIGNALED(status) ? " of SIG" : "",
               WIFSIGNALED(status) ? sigabbrev_np(WTERMSIG(status)) : "", file, architecture,
               spoke ? "\n" : "", g_strstrip(words));
}

GBytes *
compiler_run(const TspHost *host, Compiler *compiler, const TspLaunch *launch,
             const char *architecture, char **symbol)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    if (!toolchain_add_words(host, words, launch->options))
        return NULL;
    g_ptr_array_add(words, NULL);
    g_autofree char *folder = g_get_current_dir();
    g_autoptr(GVariant) request = g_variant_ref_sink(g_variant_new(
        RTC_REQUEST, folder, launch->file, launch->entry, architecture, words->pdata,
        host->option(host, "runtime")->text ?: "", host->option(host, "compiler")->text ?: ""));
    g_autoptr(GVariant) reply = send_variant(compiler->socket, request)
                                    ? receive_variant(compiler->socket, RTC_REPLY_TYPE)
                                    : NULL;
    if (reply == NULL) {
        explain_death(host, compiler, launch->file, architecture);
        return NULL;
    }

    guint32 status = RTC_FAILED;
    const char *text = NULL;
    g_autoptr(GVariant) code = NULL;
    g_variant_get(reply, "(u^&ay@ay)", &status, &text, &code);
    if (status == RTC_UNAVAILABLE)
        host->unavailable(host, "%s is not installed: %s", vendor.compiler_name, text);
    else if (status == RTC_FAILED)
        host->fail(host, "%s", text);
    if (status != RTC_COMPILED)
        return NULL;
    *symbol = g_strdup(text);
    return g_bytes_new(g_variant_get_data(code), g_variant_get_size(code));
}
