#include "push/request.h"

#include <endian.h>
#include <time.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"

/* Pyroscope's defaults. Its burst limit counts unpacked bytes, and so bounds a profile too. */
#define MAX_STACKS 16000
#define BURST_SIZE (2 * MIB)
#define MAX_UNPACKED (BURST_SIZE / 2) /* leaves room for other hosts */

#define WINDOW_START "ingestion window starts at "

/* Unlike hash_bytes(), it is the same in every run. */
static uint64_t hash_place(uint64_t hash, const char *host, const struct position *position)
{
	for (const char *at = host; *at; at++)
		hash = hash_mix(hash, (unsigned char)*at);
	for (const char *at = position->segment.name; *at; at++)
		hash = hash_mix(hash, (unsigned char)*at);
	return hash_mix(hash_mix(hash_mix(hash, position->intervals), position->stacks), 0);
}

/* A UUID of version 8, the one for custom contents. */
static void make_id(uint8_t id[PROFILE_ID_SIZE], const char *host, const struct position *position)
{
	uint64_t halves[] = { htobe64(hash_place(1ULL << 62, host, position)),
			      htobe64(hash_place(1ULL << 63, host, position)) };

	memcpy(id, halves, sizeof(halves));
	id[6] = 0x80 | (id[6] & 0x0f);
	id[8] = 0x80 | (id[8] & 0x3f);
}

/*
 * Of a series' profiles in one millisecond, Pyroscope takes all and keeps one. Different series
 * become one too, if the settings have changed within the interval and drop a label.
 */
static uint64_t time_shift(const struct labelling *labelling, const struct position *position)
{
	return (position->splits & ~labelling->splits ? position->stacks : position->parts) *
	       MILLISECOND;
}

int request_make(struct request *request, const struct consignment *consignment,
		 const struct series *series, const struct position *position)
{
	const struct profile *interval = consignment->interval;
	struct label_pair labels[MAX_LABELS];
	struct payload payload = {
		.interval = interval,
		.samples = consignment->list.samples.items + position->stacks,
		.sample_count = MIN(series->end - position->stacks, MAX_STACKS),
		.labels = labels,
		.label_count = labelling_apply(consignment->labelling, series, labels),
		.time_shift = time_shift(consignment->labelling, position),
	};
	int err;

	*request = (struct request){ 0 };
	make_id(payload.id, profile_string(interval, profile_info(interval)->host), position);
	while (!(err = consignment->protocol->encode(&payload, &request->body,
						     &request->unpacked)) &&
	       request->unpacked > MAX_UNPACKED && payload.sample_count > 1) {
		payload.sample_count /= 2;
		buffer_free(&request->body);
	}
	request->stacks = payload.sample_count;
	request->is_too_large = request->unpacked > BURST_SIZE;
	return err;
}

/* The server spells it as in "2026-12-25 14:05:00.123 +0000 UTC". */
uint64_t request_window_start(const char *reason)
{
	const char *rest = strstr(reason, WINDOW_START);
	struct tm fields = { 0 };
	time_t seconds;

	rest = rest ? strptime(rest + strlen(WINDOW_START), "%Y-%m-%d %H:%M:%S", &fields) : NULL;
	if (!rest || !text_starts_with(rest + strspn(rest, ".0123456789"), " +0000"))
		return 0;
	seconds = timegm(&fields);
	return seconds > 0 && seconds <= UINT32_MAX ? seconds * SECOND : 0;
}
