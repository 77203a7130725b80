/* All that it takes to get from stacks of addresses to profiles of names, joined up. */
#pragma once

#include "resolve/aggregator.h"
#include "resolve/interval_queue.h"

struct resolver_config {
	struct module_config modules;
	enum profile_mode mode;
	bool frame_pointers_only;
	struct process_table *processes;
	struct code_listener listener;
};

struct resolver {
	enum profile_mode mode;
	struct module_set *modules;
	struct symbolizer symbolizer;
	struct deferred_unwind *unwinder;
	struct aggregator *aggregator;
	struct interval_queue queue;
	struct quality quality;
};

/* Returns NULL if memory ran out. */
struct resolver *resolver_new(struct worker_pool *pool, const struct resolver_config *config);

/* Stop the pool and free the process table first. */
void resolver_free(struct resolver *resolver);

/* Ends the interval in progress, if there is one, and begins the next. Returns 0 or -ENOMEM. */
int resolver_next_interval(struct resolver *resolver, uint64_t time);

/* The next interval that is ready, else NULL. Its info has the time. Returns 0 or an errno. */
int resolver_take_profile(struct resolver *resolver, struct profile **profile);
