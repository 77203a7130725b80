/* What the demangler has its workers do. */
#pragma once

#include "base/clock.h"
#include "base/macros.h"
#include "base/worker/worker.h"

#define DEMANGLER_MAX_NAME (16 * KIB) /* mangled or readable */
#define DEMANGLER_MAX_BATCH 2048
#define DEMANGLER_PATIENCE (10 * SECOND) /* for a batch, after which the rest stays mangled */

/*
 * The request's descriptor holds strings, one after the other. That of the reply holds the
 * readable form of each in turn, or "" where there is none. It may end early.
 * No name is to blame for a failure of the job.
 */
int demangler_job_run(const struct worker_message *request, struct worker_message *reply);
