#include "resolve/interval.h"

#include <string.h>

/* Past this many, losses are counted without their comm. */
#define MAX_LOSSES 4096

struct batch *batch_new(uint64_t serial, uint64_t start)
{
	struct batch *batch = calloc(1, sizeof(*batch));

	if (batch)
		*batch = (struct batch){ .serial = serial, .start = start };
	return batch;
}

void batch_free(struct batch *batch)
{
	if (!batch)
		return;
	array_for_each(entry, &batch->entries)
		trace_drop(entry->trace);
	array_for_each(loss, &batch->losses)
		subject_drop(loss->subject);
	array_free(&batch->entries);
	array_free(&batch->losses);
	free(batch);
}

void batch_add(struct batch *batch, struct trace *trace, const struct count *count, bool is_unsure)
{
	struct batch_entry *entry;

	if (!count->value && !count->waits)
		return;
	if (trace->batch != batch->serial) {
		if (array_push(&batch->entries, (struct batch_entry){ .trace = trace })) {
			batch->nameless_losses[LOSS_NO_MEMORY] += count->value;
			return;
		}
		trace_hold(trace)->batch = batch->serial;
		trace->place = batch->entries.count - 1;
	}
	entry = &batch->entries.items[trace->place];
	entry->count.value += count->value;
	entry->count.waits += count->waits;
	entry->unsure += is_unsure ? count->value : 0;
}

void batch_add_loss(struct batch *batch, const struct batch_loss *loss)
{
	if (!loss->value)
		return;
	array_for_each(known, &batch->losses) {
		if (known->pid == loss->pid && known->cause == loss->cause &&
		    !strcmp(known->comm, loss->comm)) {
			known->value += loss->value;
			return;
		}
	}
	if (batch->losses.count == MAX_LOSSES || array_push(&batch->losses, *loss))
		batch->nameless_losses[loss->cause] += loss->value;
	else if (loss->subject)
		subject_hold(loss->subject);
}

void batch_lose_doubtful(struct batch *batch, struct batch_entry *entry)
{
	struct trace *trace = entry->trace;
	struct batch_loss loss = { .subject = trace->subject,
				   .pid = trace->subject->process->pid,
				   .cause = LOSS_STALE_MAPPINGS,
				   .value = entry->unsure };

	if (!trace_is_doubtful(trace))
		return;
	memcpy(loss.comm, trace->comm, sizeof(loss.comm));
	batch_add_loss(batch, &loss);
	entry->count.value -= entry->unsure;
}

bool batch_is_settled(struct batch *batch)
{
	while (batch->settled < batch->entries.count &&
	       trace_is_settled(batch->entries.items[batch->settled].trace))
		batch->settled++;
	return batch->settled == batch->entries.count;
}
