/* The stacks by BPF's key. It adds their counts to the open interval. resolver.h has the details.
 */
#pragma once

#include "resolve/interval.h"
#include "resolve/stack/deferred_unwind.h"
#include "resolve/symbolizer.h"

struct aggregator;

/* All of these outlive the aggregator. */
struct aggregator_parts {
	struct process_table *processes;
	struct binding_set *bindings;
	struct runtime_set *runtimes;
	struct deferred_unwind *unwinder;
	const struct symbolizer *symbolizer;
	bool counts_waits;
};

struct aggregator *aggregator_new(const struct aggregator_parts *parts);
void aggregator_free(struct aggregator *aggregator);

struct process *aggregator_add_stack(struct aggregator *aggregator,
				     const struct stack_record *record);
void aggregator_add_count(struct aggregator *aggregator, uint64_t key, const struct count *count);
void aggregator_add_loss(struct aggregator *aggregator, const struct loss_key *key, uint64_t value);
void aggregator_note_exit(struct aggregator *aggregator, const struct process *process);
void aggregator_end_drain(struct aggregator *aggregator);

/* Only of waits that were counted at the last drain or since. */
size_t aggregator_list_spoiled(struct aggregator *aggregator, uint64_t *keys, size_t room);

/* Opens a new interval at `time`, and returns the one before, if any. Gives 0 or -ENOMEM. */
int aggregator_next_interval(struct aggregator *aggregator, uint64_t time,
			     struct interval **closed);

/* Since the start: samples or nanoseconds. */
uint64_t aggregator_lost(const struct aggregator *aggregator);
