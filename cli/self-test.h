/* The conformance suite for backends: the cases of self-test/suite.yaml, with known answers. */
#pragma once

#include "cli/commands.h"

#include <tenspect/tenspect.h>

/*
 * `backend` is YAML, as in a program; NULL means each backend that is available. The result is a
 * batch with a case for each backend, kernel file and test.
 */
TspResult *self_test_run(const char *backend);
/* The same for the self-test of the adapter with this manifest. */
TspResult *self_test_run_adapter(const Invocation *invocation, const Node *manifest);
