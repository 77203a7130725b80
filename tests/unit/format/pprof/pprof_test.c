#include "format/pprof/pprof.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <errno.h>

#include "format/pprof/gzip.h"
#include "format/pprof/pprof_schema.h"
#include "format/pprof/protobuf.h"
#include "tests/unit/random_profile.h"

#define START (1798200000 * SECOND)

TestSuite(pprof, .init = cr_redirect_stderr);

static struct buffer write_profile(const struct profile *profile)
{
	struct buffer file = {};
	FILE *out = open_memstream(&file.data, &file.size);

	cr_assert_eq(pprof_write(out, profile, NULL), 0);
	cr_assert_eq(fclose(out), 0);
	return file;
}

static struct profile *write_and_read(const struct profile *profile)
{
	struct buffer file = write_profile(profile);
	struct profile *again;

	cr_assert(pprof_recognize(file.data, file.size));
	cr_assert_eq(pprof_read(file.data, file.size, "test", &again), 0);
	buffer_free(&file);
	return again;
}

static void expect_refused(struct buffer *file, int err)
{
	struct profile *profile;

	cr_expect_eq(pprof_read(file->data, file->size, "test", &profile), err);
	buffer_free(file);
}

Test(pprof, any_profile_comes_back_as_it_was_written)
{
	for (uint64_t seed = 0; seed < 150; seed++) {
		struct profile *profile = random_profile(seed, seed % 3, START, seed);
		struct profile *again = write_and_read(profile);

		cr_assert(profiles_equal(profile, again), "seed %" PRIu64, seed);
		profile_free(profile);
		profile_free(again);
	}
}

Test(pprof, a_profile_with_no_time_period_or_host_gains_none)
{
	struct profile *profile = random_profile(1, PROFILE_CPU, 0, 20), *again;

	profile_set_info(profile, &(struct profile_info){});
	again = write_and_read(profile);
	cr_expect(profiles_equal(profile, again));
	profile_free(profile);
	profile_free(again);
}

Test(pprof, invalid_utf8_is_mended_and_a_long_run_of_inlined_frames_is_kept)
{
	struct profile *profile = profile_new(PROFILE_CPU), *again;
	struct frame frame = { .name = profile_add_string(profile, "a\xff\xc3\n", 4),
			       .flags = FRAME_INLINED };
	uint32_t frames[PPROF_MAX_LINES * 2 + 1];
	const uint32_t *stack;
	size_t count, depth;

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = profile_add_frame(profile, &frame);
	profile_add_sample(profile,
			   &(struct sample){ profile_add_stack(profile, frames, ARRAY_SIZE(frames)),
					     .value = 1 });
	again = write_and_read(profile);
	stack = profile_stack(again, profile_samples(again, &count)->stack, &depth);
	cr_assert_eq(depth, ARRAY_SIZE(frames));
	cr_expect_eq(profile_frame_count(again), 1);
	cr_expect_str_eq(profile_string(again, profile_frame(again, stack[0])->name), "a??\n");
	profile_free(profile);
	profile_free(again);
}

Test(pprof, a_file_cut_at_any_byte_is_refused)
{
	struct profile *profile = random_profile(2, PROFILE_CPU, START, 3), *again;
	struct buffer file = write_profile(profile);

	for (size_t size = 0; size < file.size; size++)
		cr_assert_lt(pprof_read(file.data, size, "test", &again), 0, "%zu bytes", size);
	buffer_free(&file);
	profile_free(profile);
}

Test(pprof, two_profiles_in_one_file_are_refused)
{
	struct profile *profile = random_profile(3, PROFILE_CPU, START, 3);
	struct buffer file = write_profile(profile), both = {};

	buffer_append(&both, file.data, file.size);
	buffer_append(&both, file.data, file.size);
	expect_refused(&both, -EEXIST);
	buffer_free(&file);
	profile_free(profile);
}

Test(pprof, a_failed_write_is_reported)
{
	struct profile *profile = random_profile(4, PROFILE_CPU, START, 3000);
	FILE *out = fopen("/dev/full", "w");

	cr_expect_eq(pprof_write(out, profile, NULL), -ENOSPC);
	(void)fclose(out);
	profile_free(profile);
}

Test(pprof, a_varint_of_any_length_is_read_alone_or_before_other_bytes)
{
	for (unsigned int i = 0; i < 2 * 64; i++) {
		uint64_t value = (1ULL << i / 2) - i % 2;
		struct buffer bytes = {};
		size_t size;

		buffer_append_uleb(&bytes, value);
		size = bytes.size;
		buffer_append_string(&bytes, "\xff\x7f\xff");
		for (size_t given = size - 1; given <= bytes.size; given++) {
			struct reader in = reader_of(bytes.data, given);

			cr_expect_eq(protobuf_varint(&in), given < size ? 0 : value);
			cr_expect(given < size ? in.failed : in.position == size);
		}
		buffer_free(&bytes);
	}
}

/* A file with the type samples/count, and a location 1 of `lines` lines. */
static struct buffer small_file(size_t lines)
{
	struct buffer file = {}, message = {};

	protobuf_put_bytes(&file, PPROF_STRING, "", 0);
	protobuf_put_bytes(&file, PPROF_STRING, "samples", 7);
	protobuf_put_number(&message, VALUE_TYPE_NAME, 1);
	protobuf_put_message(&file, PPROF_SAMPLE_TYPE, &message);
	protobuf_put_number(&message, PPROF_ID, 1);
	while (lines--)
		protobuf_put_bytes(&message, LOCATION_LINE, "", 0);
	protobuf_put_message(&file, PPROF_LOCATION, &message);
	buffer_free(&message);
	return file;
}

static void add_sample(struct buffer *file, uint64_t location, size_t depth, uint64_t value)
{
	struct buffer sample = {};

	while (depth--)
		protobuf_put_number(&sample, SAMPLE_LOCATION, location);
	protobuf_put_number(&sample, SAMPLE_VALUE, value);
	protobuf_put_message(file, PPROF_SAMPLE, &sample);
	buffer_free(&sample);
}

Test(pprof, bad_samples_and_what_is_past_a_limit_are_refused)
{
	static const struct {
		size_t lines, location, depth, samples;
		uint64_t value;
		int err;
	} cases[] = {
		{ 1, 2, 1, 1, 1, -EBADMSG }, /* no such location */
		{ 1, 1, 1, 1, 0, -EBADMSG }, /* no value */
		{ 1, 1, 1, 1, -5, -EDOM },
		{ 1, 1, 1, 2, INT64_MAX, -EOVERFLOW },
		{ PPROF_MAX_LINES + 1, 1, 1, 1, 1, -E2BIG },
		{ 1, 1, PPROF_MAX_DEPTH + 1, 1, 1, -E2BIG },
		{ PPROF_MAX_LINES, 1, PPROF_MAX_DEPTH / PPROF_MAX_LINES, 400, 1, -E2BIG },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct buffer file = small_file(cases[i].lines);

		for (size_t j = 0; j < cases[i].samples; j++)
			add_sample(&file, cases[i].location, cases[i].depth, cases[i].value);
		expect_refused(&file, cases[i].err);
	}
}

Test(pprof, a_gzip_bomb_is_given_up_soon_after_the_allowance)
{
	struct buffer zeros = {}, member = {}, out = {};
	FILE *stream = open_memstream(&member.data, &member.size);
	struct gzip_writer *writer = gzip_writer_open(stream, 6);
	struct gzip_totals totals = {};
	uint64_t unpacked;
	int err = 0;

	memset(buffer_reserve(&zeros, 4 * MIB), 0, 4 * MIB);
	buffer_resize(&zeros, 4 * MIB);
	gzip_writer_add(writer, &zeros);
	cr_assert(!gzip_writer_close(writer, &unpacked) && !fclose(stream));
	while (!err) {
		struct reader in = reader_of(member.data, member.size);

		buffer_resize(&out, 0);
		err = gzip_unpack(&in, &totals, &out);
	}
	cr_expect_eq(err, -EFBIG);
	cr_expect(totals.unpacked >= GZIP_ALLOWANCE && totals.unpacked < 2 * GZIP_ALLOWANCE);
	buffer_free(&zeros);
	buffer_free(&member);
	buffer_free(&out);
}

Test(pprof, text_is_not_taken_for_pprof)
{
	static const char *const texts[] = { "", "main;f 1\n", "2;f 1\n",
					     "\n\n@[\n    f\n, c]: 1\n" };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		cr_expect_not(pprof_recognize(texts[i], strlen(texts[i])), "%s", texts[i]);
}
