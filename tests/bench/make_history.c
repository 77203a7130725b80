/*
 * make_history DIR HOURS SAMPLES [BYTES]: stores made-up hours from midnight on 1 December 2026
 * (UTC), with so many samples in all, within a bound of BYTES. Twenty services of four threads
 * share them unevenly. Each has 300 call paths, 30 to 100 frames deep, under which three more calls
 * and the offset in the leaf vary. One sample in twenty is of a process that lives for no other.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "store/store_writer.h"

#define MIDNIGHT (1796083200 * SECOND)
#define STEP (10 * SECOND)
#define SERVICES 20
#define THREADS 4
#define SHORT_LIVED 0.05
#define PATHS 300
#define FUNCTIONS 1500 /* of each service */
#define MIN_DEPTH 30
#define MAX_DEPTH 100
#define RUN 3
#define TAIL 3
#define OFFSETS 8

/* Below `count`, and small far more often than large. */
static uint64_t skewed(uint64_t count)
{
	double unit = drand48();

	return (uint64_t)(unit * unit * unit * unit * (double)count);
}

static uint32_t add_name(struct profile *profile, const char *stem, uint64_t number)
{
	char text[64];
	int size = snprintf(text, sizeof(text), "%s%llu", stem, (unsigned long long)number);

	return profile_add_string(profile, text, size);
}

struct interval {
	struct profile *profile;
	uint32_t frames[SERVICES][FUNCTIONS][OFFSETS]; /* ids plus one, of those that were added */
};

static uint32_t add_frame(struct interval *interval, uint64_t service, uint64_t function,
			  uint32_t offset)
{
	uint32_t *known = &interval->frames[service][function][offset];
	struct frame frame = { .address = 0x10000 + function * 0x200 + offset,
			       .offset = offset,
			       .flags = FRAME_HAS_OFFSET };

	if (!*known) {
		frame.name = add_name(interval->profile, "service::Handler::step_",
				      service * FUNCTIONS + function);
		frame.path = add_name(interval->profile, "/usr/sbin/service", service);
		*known = profile_add_frame(interval->profile, &frame) + 1;
	}
	return *known - 1;
}

static void add_sample(struct interval *interval)
{
	struct profile *profile = interval->profile;
	static uint32_t jobs;
	bool is_job = drand48() < SHORT_LIVED;
	uint64_t service = is_job ? SERVICES - 1 : skewed(SERVICES), path = skewed(PATHS), hash = 0;
	size_t depth = MIN_DEPTH + hash_mix(service << 16, path + 1) % (MAX_DEPTH - MIN_DEPTH + 1);
	struct labels labels = { .of[LABEL_PID] = is_job ? 2000 + jobs++ % 4000000 :
							   1000 + service * THREADS };
	struct sample sample = { .value = 1 };
	uint32_t frames[MAX_DEPTH];

	for (size_t level = 0; level < depth; level++) {
		size_t left = depth - 1 - level;
		/* Every few levels, a bit of the path picks one of two runs of calls. */
		uint64_t branch = path >> level / RUN & 1;

		hash = left < TAIL ? hash_mix(hash, skewed(3) + 1) :
				     hash_mix(level << 8, branch + 1);
		frames[left] =
			add_frame(interval, service, hash % FUNCTIONS, left ? 0 : skewed(OFFSETS));
	}
	sample.stack = profile_add_stack(profile, frames, depth);
	labels.of[LABEL_THREAD] = labels.of[LABEL_PID] + (is_job ? 0 : skewed(THREADS));
	labels.of[LABEL_COMM] = add_name(profile, is_job ? "job" : "service", service);
	labels.of[LABEL_PROCESS] = labels.of[LABEL_COMM];
	labels.of[LABEL_UNIT] = add_name(profile, "unit", service);
	sample.labels = profile_add_labels(profile, &labels);
	profile_add_sample(profile, &sample);
}

int main(int argc, char **argv)
{
	static struct interval interval;
	struct store_writer_config config = { .dir = argv[1] };
	struct store_writer *writer;
	uint64_t added = 0, length, samples;

	if (argc < 4)
		return EXIT_FAILURE;
	length = strtoull(argv[2], NULL, 10) * HOUR;
	samples = strtoull(argv[3], NULL, 10);
	config.retain.size = argc > 4 ? strtoull(argv[4], NULL, 10) : 0;
	if (store_writer_open(&config, &writer))
		return EXIT_FAILURE;
	for (uint64_t time = 0; time < length; time += STEP) {
		struct profile *profile = profile_new(PROFILE_CPU);

		if (!profile)
			return EXIT_FAILURE;
		interval = (struct interval){ .profile = profile };
		profile_set_info(profile, &(struct profile_info){ .start = MIDNIGHT + time,
								  .duration = STEP,
								  .period = SECOND / 19 });
		for (; added < samples * (time / STEP + 1) / (length / STEP); added++)
			add_sample(&interval);
		if (store_writer_append(writer, profile) < 0)
			return EXIT_FAILURE;
		profile_free(profile);
	}
	store_writer_close(writer);
	return EXIT_SUCCESS;
}
