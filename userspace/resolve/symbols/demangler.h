/* Demangles C++ and Rust names in batches, in a process without privileges, and remembers them. */
#pragma once

#include <stdbool.h>

#include "base/worker/worker.h"

struct demangler;

struct demangler *demangler_new(struct worker_pool *pool);

/* Stop the pool first. */
void demangler_free(struct demangler *demangler);

/* Queues a name, unless it is known or not mangled. */
void demangler_want(struct demangler *demangler, const char *name);

/* Starts on the queued names. Those of a job that keeps failing stay queued for a later call. */
void demangler_flush(struct demangler *demangler);
bool demangler_is_busy(const struct demangler *demangler);

/* The readable form, or else `name`. Valid until the next want, trim or dispatch. */
const char *demangler_find(const struct demangler *demangler, const char *name);

/* Forgets names if they have outgrown the budget. Call it when none that was wanted is needed. */
void demangler_trim(struct demangler *demangler);
