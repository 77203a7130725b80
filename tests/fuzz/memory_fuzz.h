/* A process whose memory is the input. That repeats every 64 KiB, so many pointers hit it. */
#pragma once

#include <errno.h>

#include "base/reader.h"
#include "resolve/runtime/remote.h"

#define IMAGE_PERIOD 65536

struct image {
	struct remote remote; /* first, so that a pointer to it leads to the rest */
	struct reader bytes;
};

static int read_image(const struct remote *remote, void *out, size_t size, uint64_t address)
{
	struct reader bytes = ((const struct image *)remote)->bytes;
	const void *found;

	reader_seek(&bytes, address % IMAGE_PERIOD);
	found = reader_bytes(&bytes, size);
	if (!found)
		return -EFAULT;
	memcpy(out, found, size);
	return 0;
}

static inline struct image image_of(const uint8_t *data, size_t size)
{
	return (struct image){ { .read = read_image }, reader_of(data, size) };
}
