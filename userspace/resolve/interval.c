#include "resolve/interval.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"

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
	table_free(&interval->woken);
	free(interval);
}

/* NULL if memory ran out. */
static struct interval_entry *find_entry(struct interval *interval, struct trace *trace,
					 struct interval_place *place)
{
	if (place->serial != interval->serial) {
		if (array_push(&interval->entries, (struct interval_entry){ .trace = trace }))
			return NULL;
		trace_hold(trace);
		*place = (struct interval_place){ interval->serial, interval->entries.count - 1 };
	}
	return &interval->entries.items[place->entry];
}

void interval_add(struct interval *interval, struct trace *trace, struct interval_place *place,
		  const struct count *count, bool is_unsure)
{
	struct interval_entry *entry =
		count->value || count->waits ? find_entry(interval, trace, place) : NULL;

	if (!entry) {
		interval->nameless_losses[!!(trace->flags & STACK_WAIT)][LOSS_NO_MEMORY] +=
			count->value;
		return;
	}
	entry->count.value += count->value;
	entry->count.waits += count->waits;
	entry->unsure += is_unsure ? count->value : 0;
}

void interval_add_woken(struct interval *interval, struct trace *trace, struct trace *waker,
			struct interval_place *waker_place, const struct count *count)
{
	uint64_t key = hash_mix(hash_word((uintptr_t)trace), (uintptr_t)waker);
	uintptr_t known = (uintptr_t)table_get(&interval->woken, key);
	struct interval_place place = { known ? interval->serial : 0, known - 1 };

	interval_add(interval, trace, &place, count, false);
	if (known || !place.serial || !find_entry(interval, waker, waker_place))
		return;
	interval->entries.items[place.entry].waker = waker;
	/* Without memory, the pair gets another entry next time. */
	(void)table_put(&interval->woken, key, (void *)(place.entry + 1));
}

void interval_add_loss(struct interval *interval, struct interval_loss loss, const char *comm)
{
	if (!loss.value)
		return;
	memcpy(loss.comm, comm, strnlen(comm, COMM_SIZE));
	array_for_each(known, &interval->losses) {
		if (known->pid == loss.pid && known->cause == loss.cause &&
		    known->is_wait == loss.is_wait && !memcmp(known->comm, loss.comm, COMM_SIZE)) {
			known->value += loss.value;
			return;
		}
	}
	if (interval->losses.count == MAX_LOSSES || array_push(&interval->losses, loss))
		interval->nameless_losses[loss.is_wait][loss.cause] += loss.value;
	else if (loss.sampled)
		sampled_process_hold(loss.sampled);
}

void interval_lose_doubtful(struct interval *interval, struct interval_entry *entry)
{
	const struct trace *trace = entry->trace;

	if (!trace_is_doubtful(trace))
		return;
	interval_add_loss(interval,
			  (struct interval_loss){ trace->sampled, trace_process(trace)->pid,
						  .cause = LOSS_STALE_MAPPINGS,
						  .value = entry->unsure },
			  sample_labels_text(trace->labels, LABEL_COMM));
	entry->count.value -= entry->unsure;
}

bool interval_is_settled(struct interval *interval)
{
	while (interval->settled < interval->entries.count &&
	       trace_is_settled(interval->entries.items[interval->settled].trace))
		interval->settled++;
	return interval->settled == interval->entries.count;
}
