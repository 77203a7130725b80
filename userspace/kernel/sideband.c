#include "kernel/sideband.h"

#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/reader.h"

/* A type of our own, among perf's. */
#define RECORD_GAP 0x10000

struct gap_record {
	struct perf_event_header header;
	uint64_t until, time;
};

uint64_t sideband_add(struct sideband *sideband, const struct perf_event_header *record)
{
	struct sideband_place place = { .offset = sideband->records.size };

	memcpy(&place.time, (const char *)record + record->size - sizeof(place.time),
	       sizeof(place.time));
	buffer_append(&sideband->records, record, record->size);
	if (sideband->records.error || array_push(&sideband->order, place)) {
		sideband->records.error = 0;
		if (!sideband->dropped_until || place.time < sideband->dropped_from)
			sideband->dropped_from = place.time;
		sideband->dropped_until = clock_monotonic();
	}
	return place.time;
}

void sideband_add_gap(struct sideband *sideband, uint64_t from, uint64_t until)
{
	struct gap_record gap = { { .type = RECORD_GAP, .size = sizeof(gap) }, until, from };

	sideband_add(sideband, &gap.header);
}

static int compare_places(const void *left, const void *right)
{
	const struct sideband_place *a = left, *b = right;

	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->offset, b->offset);
}

void sideband_sort(struct sideband *sideband)
{
	size_t left = sideband->order.count - sideband->next;

	if (left > 1)
		qsort(sideband->order.items + sideband->next, left, sizeof(*sideband->order.items),
		      compare_places);
}

static void read_mapping(struct reader *reader, struct map_entry *entry)
{
	uint32_t major, minor;

	entry->start = reader_u64(reader);
	entry->end = entry->start + reader_u64(reader);
	entry->offset = reader_u64(reader);
	major = reader_u32(reader);
	minor = reader_u32(reader);
	entry->device = makedev(major, minor);
	entry->inode = reader_u64(reader);
	entry->inode_generation = reader_u64(reader);
	reader_bytes(reader, 2 * sizeof(uint32_t)); /* protection and flags */
	entry->path = reader_string(reader);
}

/* False for a record that tells nothing of a process. The layouts are in perf_event_open(2). */
static bool read_process_event(const struct perf_event_header *header, struct reader *reader,
			       struct process_event *event)
{
	event->pid = (pid_t)reader_u32(reader);
	event->parent = (pid_t)reader_u32(reader); /* or the thread, which is of no use */
	switch (header->type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->type =
			header->type == PERF_RECORD_FORK ? PROCESS_FORKED : PROCESS_LEADER_EXITED;
		return (pid_t)reader_u32(reader) == event->pid;
	case PERF_RECORD_COMM:
		event->type = PROCESS_EXECED;
		return header->misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_MMAP2:
		event->type = PROCESS_MAPPED;
		read_mapping(reader, &event->entry);
		return true;
	default:
		return false;
	}
}

static void deliver_gap(struct sideband *sideband, uint64_t from, uint64_t until,
			const struct sideband_listener *listener)
{
	struct process_event event = { .type = PROCESS_EVENTS_LOST, .time = from, .until = until };

	sideband->gaps++;
	listener->process(listener->context, &event);
}

static void deliver_one(struct sideband *sideband, const struct sideband_place *place,
			const struct sideband_listener *listener)
{
	const struct perf_event_header *header = (void *)(sideband->records.data + place->offset);
	struct reader reader = reader_of(header + 1, header->size - sizeof(*header));
	struct process_event event = { .time = place->time };
	struct kernel_code_event code = { .time = place->time };

	if (header->type == RECORD_GAP) {
		deliver_gap(sideband, place->time, reader_u64(&reader), listener);
	} else if (header->type == PERF_RECORD_THROTTLE) {
		sideband->throttles++;
	} else if (header->type == PERF_RECORD_KSYMBOL) {
		code.start = reader_u64(&reader);
		code.size = reader_u32(&reader);
		reader_bytes(&reader, sizeof(uint16_t)); /* its type */
		code.removed = reader_u16(&reader) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
		code.name = reader_string(&reader);
		listener->kernel_code(listener->context, &code);
	} else if (read_process_event(header, &reader, &event) && !reader.failed && event.pid > 0) {
		/* A task outside cprof's PID namespace has the pid 0. */
		sideband->forks += event.type == PROCESS_FORKED;
		listener->process(listener->context, &event);
	}
}

/* Records that wait for the next round are few, and among the last that each CPU gave. */
static void drop_delivered(struct sideband *sideband)
{
	struct sideband old = *sideband;

	if (sideband_is_empty(sideband)) {
		buffer_resize(&sideband->records, 0);
		sideband->order.count = sideband->next = 0;
	} else if (old.records.size > MIB && old.next > old.order.count / 2) {
		sideband->records = (struct buffer){ 0 };
		sideband->order = (__typeof__(old.order)){ 0 };
		sideband->next = 0;
		for (size_t i = old.next; i < old.order.count; i++)
			sideband_add(sideband,
				     (void *)(old.records.data + old.order.items[i].offset));
		sideband_free(&old);
	}
}

void sideband_deliver(struct sideband *sideband, uint64_t until,
		      const struct sideband_listener *listener)
{
	if (sideband->dropped_until) {
		deliver_gap(sideband, sideband->dropped_from, sideband->dropped_until, listener);
		sideband->dropped_until = 0;
	}
	while (!sideband_is_empty(sideband) && sideband->order.items[sideband->next].time <= until)
		deliver_one(sideband, &sideband->order.items[sideband->next++], listener);
	drop_delivered(sideband);
}

bool sideband_is_empty(const struct sideband *sideband)
{
	return sideband->next == sideband->order.count;
}

void sideband_free(struct sideband *sideband)
{
	buffer_free(&sideband->records);
	array_free(&sideband->order);
}
