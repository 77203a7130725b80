/* What was counted in one interval, by trace. */
#pragma once

#include <sys/queue.h>

#include "base/table.h"
#include "resolve/quality.h"
#include "resolve/stack/trace.h"

struct interval_entry {
	struct trace *trace;
	const struct trace *waker; /* or NULL. It has an entry of its own, which counts nothing. */
	struct count count;
	uint64_t unsure; /* the part that is lost if the trace proves to be doubtful */
};

struct interval_loss {
	struct sampled_process *sampled; /* NULL if it is not known */
	pid_t pid;
	char comm[COMM_SIZE];
	enum loss_cause cause;
	bool is_wait;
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
	uint64_t nameless_losses[2][LOSS_COUNT]; /* by is_wait */
	struct table woken; /* by a hash of two traces: the place of their pair's, plus one */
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

/* None fails: what there is no memory for is counted as lost. */
void interval_add(struct interval *interval, struct trace *trace, struct interval_place *place,
		  const struct count *count, bool is_unsure);
void interval_add_woken(struct interval *interval, struct trace *trace, struct trace *waker,
			struct interval_place *waker_place, const struct count *count);
void interval_add_loss(struct interval *interval, struct interval_loss loss, const char *comm);

bool interval_is_settled(struct interval *interval);

/* Call it once for each entry of a settled interval. */
void interval_lose_doubtful(struct interval *interval, struct interval_entry *entry);
