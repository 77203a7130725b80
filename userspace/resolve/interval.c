#include "resolve/interval.h"

#include <string.h>

/* Past this many, losses are counted without their comm. */
#define MAX_LOSSES 4096

struct interval *interval_new(uint64_t serial, uint64_t start)
{
	struct interval *interval = calloc(1, sizeof(*interval));

	if (interval)
		*interval = (struct interval){ .serial = serial, .start = start };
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

void interval_add(struct interval *interval, struct trace *trace, const struct count *count,
		  bool is_unsure)
{
	struct interval_entry *entry;

	if (!count->value && !count->waits)
		return;
	if (trace->interval != interval->serial) {
		if (array_push(&interval->entries, (struct interval_entry){ .trace = trace })) {
			interval->nameless_losses[LOSS_NO_MEMORY] += count->value;
			return;
		}
		trace_hold(trace)->interval = interval->serial;
		trace->place = interval->entries.count - 1;
	}
	entry = &interval->entries.items[trace->place];
	entry->count.value += count->value;
	entry->count.waits += count->waits;
	entry->unsure += is_unsure ? count->value : 0;
}

void interval_add_loss(struct interval *interval, const struct interval_loss *loss)
{
	if (!loss->value)
		return;
	array_for_each(known, &interval->losses) {
		if (known->pid == loss->pid && known->cause == loss->cause &&
		    !strcmp(known->comm, loss->comm)) {
			known->value += loss->value;
			return;
		}
	}
	if (interval->losses.count == MAX_LOSSES || array_push(&interval->losses, *loss))
		interval->nameless_losses[loss->cause] += loss->value;
	else if (loss->sampled)
		sampled_process_hold(loss->sampled);
}

void interval_lose_doubtful(struct interval *interval, struct interval_entry *entry)
{
	struct trace *trace = entry->trace;
	struct interval_loss loss = { .sampled = trace->sampled,
				      .pid = trace->sampled->process->pid,
				      .cause = LOSS_STALE_MAPPINGS,
				      .value = entry->unsure };

	if (!trace_is_doubtful(trace))
		return;
	memcpy(loss.comm, trace->comm, sizeof(loss.comm));
	interval_add_loss(interval, &loss);
	entry->count.value -= entry->unsure;
}

bool interval_is_settled(struct interval *interval)
{
	while (interval->settled < interval->entries.count &&
	       trace_is_settled(interval->entries.items[interval->settled].trace))
		interval->settled++;
	return interval->settled == interval->entries.count;
}
