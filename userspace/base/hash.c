#include "base/hash.h"

#include <string.h>
#include <sys/random.h>

static uint64_t seed = 0x243f6a8885a308d3ULL;

/* Before the kernel has entropy the constant serves: a profiler must not wait for it. */
__attribute__((constructor)) static void choose_seed(void)
{
	uint64_t random;

	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) == sizeof(random))
		seed = random;
}

uint64_t hash_word(uint64_t word)
{
	return hash_mix(hash_mix(seed, word), seed);
}

uint64_t hash_bytes(const void *data, size_t size)
{
	const unsigned char *bytes = data;
	uint64_t hash = hash_mix(seed, size), word;

	for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		hash = hash_mix(hash, word);
	}
	for (word = 0; size; size--)
		word = word << 8 | bytes[size - 1];
	return hash_mix(hash_mix(hash, word), seed);
}
