/* Each way to lose a sample, a caller or a name: its label in the metrics, its words, its cure. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"
#include "resolve/quality.h"

struct cause {
	const char *label; /* NULL where the place in the table is no fault */
	const char *phrase; /* follows a count */
	const char *cure;
};

/* A table, and the counts of its causes in the same order. */
struct cause_list {
	const struct cause *causes;
	const uint64_t *counts;
	size_t size;
};

struct cause_list causes_of_loss(const struct quality *quality);
struct cause_list causes_of_truncation(const struct quality *quality);
struct cause_list causes_of_unnamed(const struct quality *quality);
struct cause_list causes_of_missing_runtime(const struct quality *quality);

const struct cause *cause_of_unnamed(enum unnamed_cause cause);
/* The other cure for stripped files, to follow the advice to install their debug symbols. */
void cause_append_download(struct buffer *out);

const struct cause *cause_of_runtime_fault(enum runtime_fault fault);

/* The sum of the faults. */
uint64_t cause_list_total(const struct cause_list *list);
