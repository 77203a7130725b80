/* A quick sum that notices damage and change. Unlike a hash, it is the same in every process. */
#pragma once

#include "base/hash.h"
#include "base/reader.h"

/* Folds more bytes into a sum. */
static inline uint64_t checksum_add(uint64_t sum, const void *data, size_t size)
{
	struct reader reader = reader_of(data, size);

	sum = hash_mix(sum, size);
	while (reader_left(&reader) >= sizeof(sum))
		sum = hash_mix(sum, reader_u64(&reader));
	return hash_mix(sum, reader_uint(&reader, reader_left(&reader)));
}
