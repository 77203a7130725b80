/* Hashes for tables in memory. They change from run to run, so foreign keys can't aim at them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Folds one more word into a hash. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15ULL;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_word(uint64_t word);
uint64_t hash_bytes(const void *data, size_t size);
