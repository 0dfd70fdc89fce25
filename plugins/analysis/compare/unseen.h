/*
 * Errors that rounding could explain only if it happened where nothing was recorded: inside
 * compiled code, or between tensors of a file. Such an error is neither a fault nor clean.
 */
#pragma once

#include "plugins/analysis/compare/examine.h"

typedef struct Unseen Unseen;

Unseen *unseen_new(const TspHost *host);
void unseen_free(Unseen *unseen);

/* May change the outcome that `history` gave, either way. */
void unseen_weigh(Unseen *unseen, Examination *examination, gboolean is_from_compiled,
                  const History *history);
/* For each tensor that passes. */
void unseen_note(Unseen *unseen, const Examination *examination);
/* One gap for them all, if there are any. Returns 0 or -1. */
int unseen_report(const Unseen *unseen);
