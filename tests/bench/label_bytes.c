/* label_bytes DIR: a history's bytes when it is written again, with and without the newer labels.
 */
#include <stdio.h>

#include "format/pprof/pprof_encoder.h"
#include "store/segment_reader.h"

/* Samples that differ only in those labels become one. */
static size_t pack(struct pprof_encoder *encoder, struct profile *interval, bool has_labels)
{
	size_t count, size;
	const struct sample *samples = profile_samples(interval, &count);
	struct profile *merged = profile_new(PROFILE_CPU);
	struct buffer packed = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct labels labels = *profile_labels(interval, samples[i].labels);
		struct sample sample = samples[i];

		if (!has_labels)
			labels.of[LABEL_PROCESS] = labels.of[LABEL_THREAD] = labels.of[LABEL_POD] =
				0;
		sample.labels = profile_add_labels(interval, &labels);
		/* Only its table of samples is used, which wants to know the stacks' ids. */
		for (uint32_t id = profile_stack_count(merged); id <= sample.stack; id++)
			profile_add_stack(merged, &id, 1);
		profile_add_sample(merged, &sample);
	}
	samples = profile_samples(merged, &count);
	if (pprof_encoder_pack(encoder, &packed, interval, samples, count))
		exit(1);
	size = packed.size;
	buffer_free(&packed);
	profile_free(merged);
	return size;
}

int main(int argc, char **argv)
{
	int dir = argc == 2 ? segment_reader_open_dir(argv[1]) : -1;
	struct segment_list list = { 0 };
	size_t bytes[2] = { 0 };

	if (dir < 0 || segment_list_read(dir, PROFILE_CPU, &list))
		return 1;
	array_for_each(segment, &list.segments) {
		struct pprof_encoder encoders[2] = { { .is_segment = true },
						     { .is_segment = true } };
		struct segment_reader reader;

		if (segment_reader_open(&reader, dir, argv[1], segment))
			return 1;
		while (segment_reader_next(&reader) > 0) {
			struct profile *interval;

			if (pprof_decoder_add_samples(reader.decoder))
				return 1;
			interval = pprof_decoder_take_profile(reader.decoder);
			for (int has_labels = 0; has_labels < 2; has_labels++)
				bytes[has_labels] +=
					pack(&encoders[has_labels], interval, has_labels);
			profile_free(interval);
		}
		segment_reader_close(&reader);
		pprof_encoder_free(&encoders[0]);
		pprof_encoder_free(&encoders[1]);
	}
	array_free(&list.segments);
	printf("%zu bytes, and %zu without process, thread and pod: they add %.1f%%\n", bytes[1],
	       bytes[0], 100.0 * (double)bytes[1] / (double)bytes[0] - 100);
	return 0;
}
