/* The user's Python, running bridge.py in a child process. */
#pragma once

#include <glib.h>
#include <json.h>
#include <tenspect/host.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

typedef struct Interpreter Interpreter;

/* It can map `memory`. NULL after fail(). */
Interpreter *interpreter_start(const TspHost *host, int memory);
void interpreter_stop(Interpreter *interpreter);

/* Takes over `request`. Where Python has ended, the reply's "died" says how. */
json_object *interpreter_ask(Interpreter *interpreter, const char *verb, json_object *request);
