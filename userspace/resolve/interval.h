/* What was counted in one interval, by trace. */
#pragma once

#include <sys/queue.h>

#include "resolve/quality.h"
#include "resolve/stack/trace.h"

struct batch_entry {
	struct trace *trace;
	struct count count;
	uint64_t unsure; /* the part that is lost if the trace proves to be doubtful */
};

struct batch_loss {
	struct subject *subject; /* NULL if it is not known */
	pid_t pid;
	char comm[COMM_SIZE + 1];
	enum loss_cause cause;
	uint64_t value;
};

struct batch {
	STAILQ_ENTRY(batch) link;
	uint64_t serial;
	uint64_t start, end; /* by clock_monotonic() */
	uint64_t wall_start;
	ARRAY(struct batch_entry) entries;
	ARRAY(struct batch_loss) losses;
	uint64_t nameless_losses[LOSS_COUNT];
	size_t settled; /* how many of the first entries are */
};

struct batch *batch_new(uint64_t serial, uint64_t start);
void batch_free(struct batch *batch);

/* Neither fails: what there is no memory for is counted as lost. */
void batch_add(struct batch *batch, struct trace *trace, const struct count *count, bool is_unsure);
void batch_add_loss(struct batch *batch, const struct batch_loss *loss);

bool batch_is_settled(struct batch *batch);

/* Call it once for each entry of a settled batch. */
void batch_lose_doubtful(struct batch *batch, struct batch_entry *entry);
