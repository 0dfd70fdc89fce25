/* A kernel's launch, as pipeline.yaml with its sources and inputs. */
#pragma once

#include "plugins/analysis/extract/case.h"

#define PIPELINE_FILE "pipeline.yaml"

int pipeline_write(Case *self);
