#include "resolve/interval.h"

#include <string.h>

#include "base/clock.h"

/* Past this many, losses are counted without their comm. */
#define MAX_LOSSES 4096

struct interval *interval_begin(struct interval *previous, uint64_t time)
{
	struct interval *interval = malloc(sizeof(*interval));

	if (!interval)
		return NULL;
	*interval =
		(struct interval){ .serial = previous ? previous->serial + 1 : 1, .start = time };
	if (previous) {
		previous->end = time;
		previous->wall_start = clock_wall_at(previous->start);
	}
	return interval;
}

void interval_free(struct interval *interval)
{
	if (!interval)
		return;
	array_for_each(entry, &interval->entries)
		trace_drop(entry->trace);
	array_for_each(loss, &interval->losses)
		sampled_process_drop(loss->sampled);
	array_free(&interval->entries);
	array_free(&interval->losses);
	free(interval);
}

void interval_add(struct interval *interval, struct trace *trace, struct interval_place *place,
		  const struct count *count, bool is_unsure)
{
	struct interval_entry *entry;

	if (!count->value && !count->waits)
		return;
	if (place->serial != interval->serial) {
		if (array_push(&interval->entries, (struct interval_entry){ .trace = trace })) {
			interval->nameless_losses[LOSS_NO_MEMORY] += count->value;
			return;
		}
		trace_hold(trace);
		*place = (struct interval_place){ interval->serial, interval->entries.count - 1 };
	}
	entry = &interval->entries.items[place->entry];
	entry->count.value += count->value;
	entry->count.waits += count->waits;
	entry->unsure += is_unsure ? count->value : 0;
}

void interval_add_loss(struct interval *interval, struct sampled_process *sampled, pid_t pid,
		       const char *comm, enum loss_cause cause, uint64_t value)
{
	struct interval_loss loss = { sampled, pid, "", cause, value };

	if (!value)
		return;
	memcpy(loss.comm, comm, strnlen(comm, COMM_SIZE));
	array_for_each(known, &interval->losses) {
		if (known->pid == pid && known->cause == cause &&
		    !memcmp(known->comm, loss.comm, COMM_SIZE)) {
			known->value += value;
			return;
		}
	}
	if (interval->losses.count == MAX_LOSSES || array_push(&interval->losses, loss))
		interval->nameless_losses[cause] += value;
	else if (sampled)
		sampled_process_hold(sampled);
}

void interval_lose_doubtful(struct interval *interval, struct interval_entry *entry)
{
	const struct trace *trace = entry->trace;

	if (!trace_is_doubtful(trace))
		return;
	interval_add_loss(interval, trace->sampled, trace_process(trace)->pid,
			  sample_labels_text(trace->labels, LABEL_COMM), LOSS_STALE_MAPPINGS,
			  entry->unsure);
	entry->count.value -= entry->unsure;
}

bool interval_is_settled(struct interval *interval)
{
	while (interval->settled < interval->entries.count &&
	       trace_is_settled(interval->entries.items[interval->settled].trace))
		interval->settled++;
	return interval->settled == interval->entries.count;
}
