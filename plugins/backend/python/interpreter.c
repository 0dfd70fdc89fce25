#include "plugins/backend/python/interpreter.h"

#include "lib/base/embedded.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

extern const Embedded python_sources[];

/* With -c the current folder comes first on the path, where a json.py would hide Python's own. */
#define START "import sys; sys.path[:] = filter(None, sys.path); exec(sys.argv.pop())"

struct Interpreter {
    GPid pid; /* 0 once it has been reaped. */
    FILE *channel;
};

static void
end_with_parent(G_GNUC_UNUSED void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

Interpreter *
interpreter_start(const TspHost *host, int memory)
{
    const char *name = host->option(host, "interpreter")->text ?: g_getenv("PYTHON");
    name = name != NULL && *name != '\0' ? name : "python3";
    g_autofree char *program = g_find_program_in_path(name);
    int sockets[2];
    if (program == NULL || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
        host->unavailable(host, "the Python interpreter '%s' was not found", name);
        return NULL;
    }

    const char *command[] = {
        program, "-B", "-Xutf8", "-c", START, embedded_text(python_sources, "bridge.py"), NULL};
    const int from[] = {sockets[1], sockets[1], memory}, to[] = {3, 4, 5};
    GPid pid = 0;
    g_autoptr(GError) error = NULL;
    g_spawn_async_with_pipes_and_fds(NULL, command, NULL, G_SPAWN_DO_NOT_REAP_CHILD,
                                     end_with_parent, NULL, -1, -1, -1, from, to,
                                     G_N_ELEMENTS(from), &pid, NULL, NULL, NULL, &error);
    close(sockets[1]);
    if (error == NULL)
        return g_memdup2(&(Interpreter){pid, fdopen(sockets[0], "r")}, sizeof(Interpreter));
    close(sockets[0]);
    host->unavailable(host, "%s", error->message);
    return NULL;
}

void
interpreter_stop(Interpreter *interpreter)
{
    fclose(interpreter->channel);
    if (interpreter->pid != 0)
        waitpid(interpreter->pid, NULL, 0);
    g_free(interpreter);
}

static json_object *
describe_death(Interpreter *interpreter)
{
    int status = 0;
    if (interpreter->pid != 0)
        waitpid(interpreter->pid, &status, 0);
    interpreter->pid = 0;
    g_autofree char *how =
        WIFSIGNALED(status)
            ? g_strdup_printf("crashed Python with SIG%s", sigabbrev_np(WTERMSIG(status)))
            : g_strdup_printf("ended Python with status %d", WEXITSTATUS(status));
    json_object *reply = json_object_new_object();
    json_object_object_add(reply, "died", json_object_new_string(how));
    return reply;
}

json_object *
interpreter_ask(Interpreter *interpreter, const char *verb, json_object *request)
{
    json_object_object_add(request, "do", json_object_new_string(verb));
    g_autofree char *text =
        g_strconcat(json_object_to_json_string_ext(request, JSON_C_TO_STRING_PLAIN), "\n", NULL);
    json_object_put(request);
    /* A failed send shows as the end of the replies. */
    send(fileno(interpreter->channel), text, strlen(text), MSG_NOSIGNAL);

    g_autofree char *line = NULL;
    size_t capacity = 0;
    if (getline(&line, &capacity, interpreter->channel) < 0)
        return describe_death(interpreter);
    json_object *reply = json_tokener_parse(line);
    if (reply == NULL && interpreter->pid != 0)
        kill(interpreter->pid, SIGKILL);
    return reply ?: describe_death(interpreter);
}
