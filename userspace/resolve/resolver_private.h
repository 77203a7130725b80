/* What the files that implement resolver.h share. */
#pragma once

#include "base/table.h"
#include "resolve/interval_profile.h"
#include "resolve/resolver.h"
#include "resolve/stack/deferred_unwind.h"
#include "resolve/stack/runtime_frames.h"

/* More are left for a later drain, at which a wait that goes on is counted again. */
#define MAX_UNKNOWN_KEYS 1024

struct resolver {
	/* resolver.c makes these. */
	struct resolver_config config;
	struct module_set *modules;
	struct binding_set *bindings;
	struct runtime_set runtimes;
	struct symbolizer symbolizer;
	struct pod_names pods;
	struct deferred_unwind *unwinder;
	struct runtime_frames *runtime_frames;

	/* aggregator.c owns this. */
	struct aggregator {
		struct table stacks; /* by BPF's key */
		struct table sampled; /* by the address of their process */
		struct interval *interval; /* the open one */
		size_t trace_bytes, unknown_count;
		uint64_t drain, lost;
		bool warned_of_guest;
		uint64_t unknown_keys[MAX_UNKNOWN_KEYS]; /* in place: memory was short */
	} aggregator;

	/* interval_queue.c owns this. The stage and what follows are of the first interval. */
	struct interval_queue {
		STAILQ_HEAD(, interval) intervals;
		struct quality quality[PROFILE_MODE_COUNT];
		mode_set taken_modes;
		enum resolver_pace pace;
		enum {
			INTERVAL_AWAITS_FILES,
			INTERVAL_AWAITS_DEBUG_FILES,
			INTERVAL_AWAITS_NAMES,
			INTERVAL_IS_READY,
		} stage;
		uint64_t stage_start;
		ARRAY(struct module *) rechecked;
	} queue;
};

/* Opens a new interval, and gives the one before, if any, in `closed`. Returns 0 or -ENOMEM. */
int aggregator_next_interval(struct aggregator *aggregator, uint64_t time,
			     struct interval **closed);
void aggregator_free(struct aggregator *aggregator);
void interval_queue_free(struct interval_queue *queue);
