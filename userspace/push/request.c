#include "push/request.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "format/pprof/pprof_encoder.h"
#include "format/pprof/protobuf.h"

/* The server's defaults. Its burst limit counts unpacked bytes, and so bounds a profile too. */
#define MAX_STACKS 16000
#define MAX_LABEL_NAME 1024
#define MAX_LABEL_VALUE 2048
#define BURST_SIZE (2 * MIB)
#define MAX_UNPACKED (BURST_SIZE / 2) /* leaves room for other hosts */

#define SERVICE_LABEL "service_name"
#define HOST_LABEL "host"
#define WINDOW_START "ingestion window starts at "

/* push.proto */
enum {
	REQUEST_SERIES = 1
};
enum {
	SERIES_LABEL = 1,
	SERIES_SAMPLE
};
enum {
	PAIR_NAME = 1,
	PAIR_VALUE
};
enum {
	RAW_PROFILE = 1,
	RAW_ID
};

const char *request_check_label(const char *label)
{
	size_t length = 0, size;
	char value[MAX_LABEL_VALUE];

	while (isalnum((unsigned char)label[length]) || label[length] == '_')
		length++;
	if (!length || length > MAX_LABEL_NAME || isdigit((unsigned char)*label) ||
	    label[length] != '=' || !label[length + 1])
		return "give NAME=VALUE, with a name of letters, digits and _";
	if (text_starts_with(label, "__") || text_starts_with(label, SERVICE_LABEL "="))
		return "that name is reserved; choose another";
	label += length + 1;
	size = strnlen(label, sizeof(value));
	memcpy(value, label, size);
	if (label[size] || text_make_printable(value, size) != size ||
	    memcmp(value, label, size) != 0)
		return "give a value of at most 2048 bytes of printable UTF-8";
	return NULL;
}

static void put_label(struct buffer *series, const char *name, size_t name_size, const char *value)
{
	struct buffer pair = { 0 };

	protobuf_put_bytes(&pair, PAIR_NAME, name, name_size);
	protobuf_put_bytes(&pair, PAIR_VALUE, value, strlen(value));
	protobuf_put_message(series, SERIES_LABEL, &pair);
	buffer_free(&pair);
}

static void put_labels(struct buffer *series, const struct profile *interval, const char *service,
		       const struct request_labels *labels)
{
	const char *host = profile_string(interval, profile_info(interval)->host);

	put_label(series, "__name__", strlen("__name__"),
		  mode_specs[profile_info(interval)->mode].pyroscope_name);
	put_label(series, SERVICE_LABEL, strlen(SERVICE_LABEL), service);
	for (size_t i = 0; i < labels->count; i++) {
		size_t length = strcspn(labels->items[i], "=");

		put_label(series, labels->items[i], length, labels->items[i] + length + 1);
		if (text_starts_with(labels->items[i], HOST_LABEL "="))
			host = "";
	}
	if (*host)
		put_label(series, HOST_LABEL, strlen(HOST_LABEL), host);
}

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
static void put_id(struct buffer *raw, const struct profile *interval,
		   const struct position *position)
{
	const char *host = profile_string(interval, profile_info(interval)->host);
	uint64_t high = hash_place(1ULL << 62, host, position);
	uint64_t low = hash_place(1ULL << 63, host, position);
	struct buffer id = { 0 };

	buffer_printf(&id, "%08" PRIx64 "-%04" PRIx64 "-8%03" PRIx64 "-%04" PRIx64 "-%012" PRIx64,
		      high >> 32, high >> 16 & 0xffff, high & 0xfff, 0x8000 | low >> 50,
		      low << 16 >> 16);
	protobuf_put_message(raw, RAW_ID, &id);
	buffer_free(&id);
}

/* Of a series' profiles in one millisecond, the server accepts all and later keeps only one. */
static int put_profile(struct buffer *raw, struct request *request, const struct profile *interval,
		       const struct series_stack *stacks, uint64_t part)
{
	struct sample *samples = calloc(request->stacks, sizeof(*samples));
	struct pprof_encoder encoder = { .time_shift = part * MILLISECOND };
	struct buffer packed = { 0 };
	int err = -ENOMEM;

	for (size_t i = 0; samples && i < request->stacks; i++)
		samples[i] = stacks[i].sample;
	if (samples)
		err = pprof_encoder_pack(&encoder, &packed, interval, samples, request->stacks);
	request->unpacked = encoder.unpacked;
	protobuf_put_message(raw, RAW_PROFILE, &packed);
	pprof_encoder_free(&encoder);
	buffer_free(&packed);
	free(samples);
	return err;
}

int request_make(struct request *request, const struct profile *interval,
		 const struct series_list *list, const struct position *position,
		 const struct request_labels *labels)
{
	const struct series_stack *stacks = list->stacks.items + position->stacks;
	size_t most = MIN(list->stacks.count - position->stacks, MAX_STACKS);
	struct buffer series = { 0 }, raw = { 0 };
	int err;

	*request = (struct request){ .service = stacks->service, .stacks = 1 };
	while (request->stacks < most && stacks[request->stacks].service == request->service)
		request->stacks++;
	while (!(err = put_profile(&raw, request, interval, stacks, position->parts)) &&
	       request->unpacked > MAX_UNPACKED && request->stacks > 1) {
		request->stacks /= 2;
		buffer_resize(&raw, 0);
	}
	put_id(&raw, interval, position);
	put_labels(&series, interval, request->service, labels);
	request->is_too_large = request->unpacked + series.size > BURST_SIZE;
	protobuf_put_message(&series, SERIES_SAMPLE, &raw);
	protobuf_put_message(&request->body, REQUEST_SERIES, &series);
	buffer_free(&series);
	buffer_free(&raw);
	return err ?: request->body.error;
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
