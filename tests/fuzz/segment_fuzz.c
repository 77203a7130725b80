/*
 * Segments, read as cprof-push reads them. An input is its intervals, unpacked, with a mark
 * between them: mutations of packed bytes would all end at the checksum.
 */
#include "format/pprof/gzip.h"
#include "format/pprof/pprof_decoder.h"
#include "push/request.h"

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

static void make_requests(struct profile *interval)
{
	struct series_list list = {};
	struct position position = {};
	int err = series_list_make(&list, interval);

	while (!err && position.stacks < list.stacks.count) {
		struct request request;

		err = request_make(&request, interval, &list, &position,
				   &(struct request_labels){});
		position.stacks += request.stacks;
		buffer_free(&request.body);
	}
	array_free(&list.stacks);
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
		make_requests(pprof_decoder_take_profile(decoder));
	pprof_decoder_free(decoder);
	buffer_free(&segment);
	return 0;
}
