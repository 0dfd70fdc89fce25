/* Judges an op's output by its variants, asking for the costly ones only when it must. */
#pragma once

#include <tenspect/host.h>

/* As TspHost.verify. */
int verify_tensor(const TspHost *host, const TspTensor *tensor, const TspVerifyRule *rule,
                  TspVerification *verification);
