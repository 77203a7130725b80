/* The time to name a random address among 1,000 and 1,000,000 symbols, beside a linear scan. */
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "binary/elf/index_writer.h"
#include "binary/index/index.h"

#define ROUNDS 7
#define LOOKUPS 1000000
#define SCANNED_SYMBOLS 100000000

struct sample {
	struct index_range *symbols;
	size_t count;
	uint64_t span;
	struct index *index;
};

static uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return *state >> 32;
}

/* Functions of 16 to 512 bytes, each followed by a little padding. */
static void lay_out(struct sample *sample)
{
	uint64_t state = 1;

	sample->span = 0;
	for (size_t i = 0; i < sample->count; i++) {
		uint32_t size = 16 + next_random(&state) % 497;

		sample->symbols[i] = (struct index_range){ sample->span, size, i };
		sample->span += (size + 15) / 16 * 16;
	}
}

static bool build(struct sample *sample, size_t count)
{
	struct index_writer writer;
	int fd = memfd_create("index", 0);

	*sample = (struct sample){ calloc(count, sizeof(*sample->symbols)), count, 0, NULL };
	if (fd < 0 || !sample->symbols)
		return false;
	lay_out(sample);
	index_writer_start(&writer, fd);
	index_writer_begin(&writer, INDEX_NAMES);
	for (size_t i = 0; i < count; i++)
		index_writer_append(&writer, "", 1);
	index_writer_put_ranges(&writer, INDEX_FUNCTIONS, sample->symbols, count);
	lay_out(sample);
	return !index_writer_finish(&writer) && !index_open(fd, &sample->index) && !close(fd);
}

static uint64_t search(const struct sample *sample, uint64_t address)
{
	struct index_symbol symbol;

	return index_find_function(sample->index, address, &symbol) ? symbol.start : 0;
}

static uint64_t scan(const struct sample *sample, uint64_t address)
{
	for (size_t i = 0; i < sample->count; i++)
		if (address - sample->symbols[i].start < sample->symbols[i].size)
			return sample->symbols[i].start;
	return 0;
}

static int compare_times(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

/* Each answer goes into the next address, so that the CPU can't overlap look-ups. */
static double median_time(const struct sample *sample,
			  uint64_t (*find)(const struct sample *, uint64_t), size_t lookups)
{
	volatile uint64_t found = 0;
	double times[ROUNDS];
	uint64_t state = 2;

	for (size_t round = 0; round < ROUNDS; round++) {
		clock_t start = clock();

		for (size_t i = 0; i < lookups; i++)
			found = find(sample,
				     (uint32_t)(next_random(&state) + found) * sample->span >> 32);
		times[round] = (double)(clock() - start) * 1e9 / CLOCKS_PER_SEC / (double)lookups;
	}
	qsort(times, ROUNDS, sizeof(*times), compare_times);
	return times[ROUNDS / 2];
}

int main(void)
{
	static const size_t counts[] = { 1000, 1000000 };
	double indexed[2], scanned[2];

	printf("%10s %12s %16s\n", "symbols", "index (ns)", "linear scan (ns)");
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		struct sample sample;
		bool built = build(&sample, counts[i]);

		if (built) {
			indexed[i] = median_time(&sample, search, LOOKUPS);
			scanned[i] = median_time(&sample, scan, SCANNED_SYMBOLS / counts[i]);
			printf("%10zu %12.0f %16.0f\n", counts[i], indexed[i], scanned[i]);
		}
		index_close(sample.index);
		free(sample.symbols);
		if (!built)
			return 1;
	}
	printf("%10s %11.1fx %15.0fx\n", "ratio", indexed[1] / indexed[0], scanned[1] / scanned[0]);
	return 0;
}
