/*
 * Reads a BPF ring buffer. libbpf's reader can't stop at a given position, which the merge with
 * perf's records needs, and it maps the whole ring twice.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ring {
	uint64_t *consumer;
	const uint64_t *producer; /* the data follows, a page later */
	size_t size;
};

typedef void ring_visitor(void *context, const void *record, size_t size);

int ring_open(struct ring *ring, int map_fd, size_t size);
void ring_close(struct ring *ring);

/* The position after all that has been read. */
uint64_t ring_position(const struct ring *ring);

/* The position after all that has been begun so far. */
uint64_t ring_end(const struct ring *ring);

/* Visits the records up to `end`. False if it stopped at one that is still being written. */
bool ring_consume(struct ring *ring, uint64_t end, ring_visitor *visit, void *context);
