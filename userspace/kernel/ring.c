#include "kernel/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "bpf/runtime/records.h"

/* The kernel repeats the data after its end. This much of that holds any record that wraps. */
#define OVERHANG (40 * KIB)

_Static_assert(FUNCTION_RECORD_SIZE(MAX_FUNCTION_TEXT, MAX_FUNCTION_LINES) < OVERHANG &&
		       sizeof(struct runtime_record) + MAX_RUNTIME_TAIL < OVERHANG,
	       "a record that wraps would be cut short");

static size_t data_mapping_size(const struct ring *ring)
{
	return getpagesize() + ring->size + MIN(OVERHANG, ring->size);
}

int ring_open(struct ring *ring, int map_fd, size_t size)
{
	void *consumer = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
	void *producer;

	if (consumer == MAP_FAILED)
		return -errno;
	*ring = (struct ring){ .consumer = consumer, .size = size };
	producer =
		mmap(NULL, data_mapping_size(ring), PROT_READ, MAP_SHARED, map_fd, getpagesize());
	if (producer == MAP_FAILED)
		return -errno;
	ring->producer = producer;
	return 0;
}

void ring_close(struct ring *ring)
{
	if (ring->producer)
		munmap((void *)ring->producer, data_mapping_size(ring));
	if (ring->consumer)
		munmap(ring->consumer, getpagesize());
	*ring = (struct ring){ 0 };
}

uint64_t ring_position(const struct ring *ring)
{
	return *ring->consumer;
}

uint64_t ring_end(const struct ring *ring)
{
	return __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
}

bool ring_consume(struct ring *ring, uint64_t end, ring_visitor *visit, void *context)
{
	const char *data = (const char *)ring->producer + getpagesize();

	for (uint64_t position = *ring->consumer; position < end;) {
		const char *record = data + (position & (ring->size - 1));
		uint32_t header = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);
		uint32_t size = header & ~(BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT);

		if (header & BPF_RINGBUF_BUSY_BIT)
			return false;
		if (!(header & BPF_RINGBUF_DISCARD_BIT))
			visit(context, record + BPF_RINGBUF_HDR_SZ, size);
		position += (BPF_RINGBUF_HDR_SZ + size + 7) & ~7ULL;
		__atomic_store_n(ring->consumer, position, __ATOMIC_RELEASE);
	}
	return true;
}
