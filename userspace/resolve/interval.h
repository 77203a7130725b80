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
	char comm[COMM_SIZE];
	enum loss_cause cause;
	uint64_t value;
};

/* Only interval.c writes it, but for the link. */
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

/* Where an interval counts a trace, for whoever adds it to keep. It starts zeroed. */
struct interval_place {
	uint64_t serial;
	size_t entry;
};

/* Ends `previous`, if there is one, at `time`. With no memory, it does not, and returns NULL. */
struct interval *interval_begin(struct interval *previous, uint64_t time);
void interval_free(struct interval *interval);

/* Neither fails: what there is no memory for is counted as lost. */
void interval_add(struct interval *interval, struct trace *trace, struct interval_place *place,
		  const struct count *count, bool is_unsure);
void interval_add_loss(struct interval *interval, struct sampled_process *sampled, pid_t pid,
		       const char *comm, enum loss_cause cause, uint64_t value);

bool interval_is_settled(struct interval *interval);

/* Call it once for each entry of a settled interval. */
void interval_lose_doubtful(struct interval *interval, struct interval_entry *entry);
