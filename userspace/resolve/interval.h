/* What was counted in one interval, by trace. */
#pragma once

#include <sys/queue.h>

#include "resolve/quality.h"
#include "resolve/stack/trace.h"

struct interval_entry {
	struct trace *trace;
	struct count count;
	uint64_t unsure; /* the part that is lost if the trace proves to be doubtful */
};

struct interval_loss {
	struct sampled_process *sampled; /* NULL if it is not known */
	pid_t pid;
	char comm[COMM_SIZE + 1];
	enum loss_cause cause;
	uint64_t value;
};

struct interval {
	STAILQ_ENTRY(interval) link;
	uint64_t serial;
	uint64_t start, end; /* by clock_monotonic() */
	uint64_t wall_start;
	ARRAY(struct interval_entry) entries;
	ARRAY(struct interval_loss) losses;
	uint64_t nameless_losses[LOSS_COUNT];
	size_t settled; /* how many of the first entries are */
};

struct interval *interval_new(uint64_t serial, uint64_t start);
void interval_free(struct interval *interval);

/* Neither fails: what there is no memory for is counted as lost. */
void interval_add(struct interval *interval, struct trace *trace, const struct count *count,
		  bool is_unsure);
void interval_add_loss(struct interval *interval, const struct interval_loss *loss);

bool interval_is_settled(struct interval *interval);

/* Call it once for each entry of a settled interval. */
void interval_lose_doubtful(struct interval *interval, struct interval_entry *entry);
