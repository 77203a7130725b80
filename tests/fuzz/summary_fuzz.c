/*
 * Summaries, read with each detail and made coarser. An input is the columns, unpacked, with a mark
 * between them: mutations of packed bytes would all end at the checksum.
 */
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/file.h"
#include "profile/merge.h"
#include "store/summarizer.h"

#define MARK "\n--\n"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int pack_columns(const uint8_t *data, size_t size)
{
	struct summary_header header = { SUMMARY_MAGIC, SUMMARY_VERSION, .origin_size = 0 };
	int fd = memfd_create("summary", 0);
	struct buffer packed = {};

	for (size_t id = 0, at = 0, length; id < COLUMN_COUNT && at < size;
	     id++, at += length + strlen(MARK)) {
		const uint8_t *mark = memmem(data + at, size - at, MARK, strlen(MARK));
		size_t room = ZSTD_compressBound(size);

		length = (mark ? (size_t)(mark - data) : size) - at;
		header.sizes[id] =
			ZSTD_compress(buffer_reserve(&packed, room), room, data + at, length, 1);
		buffer_resize(&packed, packed.size + header.sizes[id]);
	}
	if (file_write_all(fd, &header, sizeof(header)) ||
	    file_write_all(fd, packed.data, packed.size))
		abort();
	buffer_free(&packed);
	return fd;
}

static int add_interval(void *profile, const struct profile_interval *interval)
{
	return profile_add_interval(profile, interval);
}

/* Returns the total, or a negative errno. */
static int64_t read_total(int fd, enum profile_mode mode, enum profile_detail detail, bool stalls)
{
	struct profile *profile = profile_new(mode);
	struct reading reading = { 0,
				   NEVER,
				   detail,
				   profile,
				   .matcher = { &(struct filter){ .stalls = stalls },
						.profile = profile },
				   add_interval,
				   profile };
	struct summary_file file = { .fd = fd };
	struct summary_findings findings;
	int64_t result = summary_check(&file, NULL) ?: summary_read(&file, &reading, &findings);

	result = result ?: (int64_t)profile_total(profile);
	matcher_free(&reading.matcher);
	profile_free(profile);
	return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	enum profile_mode mode = size ? data[0] % PROFILE_MODE_COUNT : PROFILE_CPU;
	struct summarizer coarser = {
		.source = { .segment = { .mode = mode, .files = 1U << 1 },
			    .fd = pack_columns(data, size) },
		.target = 2 + size % (SEGMENT_LEVELS - 2),
		.out.fd = memfd_create("coarser", 0),
	};
	int64_t total = read_total(coarser.source.fd, mode, DETAIL_FUNCTIONS, false);

	read_total(coarser.source.fd, mode, DETAIL_LOAD, false);
	read_total(coarser.source.fd, mode, DETAIL_LOAD, true);
	if (total >= 0 && !summarizer_run(&coarser)) {
		int64_t after = read_total(coarser.out.fd, mode, DETAIL_FUNCTIONS, false);

		if (after >= 0 && after != total)
			abort();
	}
	close(coarser.source.fd);
	close(coarser.out.fd);
	return 0;
}
