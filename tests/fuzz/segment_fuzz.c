/*
 * Segments, read as cprof-push reads them. An input is its intervals, unpacked, with a mark
 * between them: mutations of packed bytes would all end at the checksum.
 */
#include "format/pprof/gzip.h"
#include "format/pprof/pprof_decoder.h"
#include "push/round.h"

#define MARK "\n--\n"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void pack_intervals(FILE *out, const uint8_t *data, size_t size)
{
	for (size_t at = 0, length; at < size; at += length + strlen(MARK)) {
		const uint8_t *mark = memmem(data + at, size - at, MARK, strlen(MARK));
		struct gzip_writer *writer = gzip_writer_open(out, 0);
		struct buffer interval = {};
		uint64_t unpacked;

		length = (mark ? (size_t)(mark - data) : size) - at;
		buffer_append(&interval, data + at, length);
		gzip_writer_add(writer, &interval);
		if (gzip_writer_close(writer, &unpacked))
			abort();
		buffer_free(&interval);
	}
}

static void make_requests(struct profile *interval, const struct protocol *protocol)
{
	struct labelling labelling;
	struct consignment consignment = { protocol, &labelling, interval, {} };
	struct position position = {};
	int err = labelling_init(&labelling, protocol, NULL, 0, true) ?:
			  series_list_make(&consignment.list, interval, labelling.splits);

	for (const struct series *series;
	     !err && (series = round_find_next(&consignment.list, &position));) {
		struct round round;

		err = round_make(&round, &consignment, series, &position, MIB);
		for (size_t i = 0; i < round.count; i++)
			round_settle(&round.parcels[i], &position);
		round_free(&round);
	}
	series_list_free(&consignment.list);
	profile_free(interval);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct pprof_decoder *decoder = pprof_decoder_new();
	struct buffer segment = {};
	FILE *out = open_memstream(&segment.data, &segment.size);
	struct reader in;

	pack_intervals(out, data, size);
	if (fclose(out))
		abort();
	in = reader_of(segment.data, segment.size);
	while (!pprof_decoder_load_interval(decoder, &in) && !pprof_decoder_add_samples(decoder))
		make_requests(pprof_decoder_take_profile(decoder),
			      size % 2 ? &otlp_protocol : &pyroscope_protocol);
	pprof_decoder_free(decoder);
	buffer_free(&segment);
	return 0;
}
