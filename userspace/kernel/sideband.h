/* perf's records of forks, execs, mappings and kernel code, from all CPUs, in order of time. */
#pragma once

#include <linux/perf_event.h>

#include "base/array.h"
#include "base/buffer.h"
#include "proc/process_table.h"

/* Code that the kernel has made or dropped, such as a BPF program. */
struct kernel_code_event {
	uint64_t time, start;
	uint32_t size;
	bool removed;
	const char *name;
};

struct sideband_listener {
	void (*process)(void *context, const struct process_event *event);
	void (*kernel_code)(void *context, const struct kernel_code_event *event);
	void *context;
};

struct sideband_place {
	uint64_t time;
	size_t offset;
};

/* A zeroed one is empty. */
struct sideband {
	struct buffer records;
	ARRAY(struct sideband_place) order;
	size_t next; /* in `order` */
	uint64_t gaps, forks, throttles; /* how many there were */
	uint64_t dropped_from, dropped_until; /* records that there was no memory for */
};

/* Queues the record of an event whose sample_type is PERF_SAMPLE_TIME. Returns its time. */
uint64_t sideband_add(struct sideband *sideband, const struct perf_event_header *record);

/* Queues word that records of this time may be missing. */
void sideband_add_gap(struct sideband *sideband, uint64_t from, uint64_t until);

/* Call it between adding and delivering. */
void sideband_sort(struct sideband *sideband);

void sideband_deliver(struct sideband *sideband, uint64_t until,
		      const struct sideband_listener *listener);

bool sideband_is_empty(const struct sideband *sideband);
void sideband_free(struct sideband *sideband);
