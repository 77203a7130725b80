/*
 * Each member is packed by itself, so its size depends on how alike neighbouring bytes are. Samples
 * are therefore sorted from the root, and new locations by function.
 */
#include "format/pprof/pprof_encoder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/pprof/pprof_schema.h"
#include "format/pprof/protobuf.h"

#define SEGMENT_LEVEL 6
#define FILE_LEVEL 4
#define FLUSH_SIZE (256 * KIB)

/* The writing of one profile. */
struct member {
	struct pprof_dictionary *dictionary;
	const struct profile *profile;
	const struct profile_info *info;
	const struct sample *samples;
	size_t count;
	uint64_t time; /* of the time label; 0 for none */
	uint32_t *locations; /* by frame, for those that are a location by themselves */
	struct buffer out, sample, part, labels;
	uint32_t encoded_labels;
	bool adds_nanoseconds;
};

struct sorted_sample {
	const struct sample *sample;
	const uint32_t *frames;
	uint32_t depth, comm;
};

static void put_string(struct member *member, struct buffer *out, unsigned int field,
		       const char *text)
{
	protobuf_put_number(out, field, pprof_dictionary_string(member->dictionary, text));
}

static void put_value_type(struct member *member, unsigned int field, const char *name,
			   const char *unit)
{
	put_string(member, &member->part, VALUE_TYPE_NAME, name);
	put_string(member, &member->part, VALUE_TYPE_UNIT, unit);
	protobuf_put_message(&member->out, field, &member->part);
}

static void put_comment(struct member *member, struct buffer *text)
{
	if (text->error)
		member->out.error = text->error;
	else
		put_string(member, &member->out, PPROF_COMMENT, text->data);
	buffer_resize(text, 0);
}

/* Whether a time follows the count. Without a period, CPU time is not known. */
static bool has_time(const struct profile_info *info)
{
	return mode_specs[info->mode].is_time || (info->period && unit_is_plain(&info->unit));
}

static void put_first_type(struct member *member)
{
	const struct unit *unit = &member->info->unit;
	char name[32] = "count";

	if (unit->decimals)
		(void)text_format(name, sizeof(name), "0.%0*d", unit->decimals, 1);
	if (*unit->type)
		put_value_type(member, PPROF_SAMPLE_TYPE, unit->type, unit->name);
	else
		put_value_type(member, PPROF_SAMPLE_TYPE,
			       mode_specs[member->info->mode].pprof.count, name);
}

static void put_header(struct member *member, const struct pprof_encoder *encoder)
{
	const struct profile_info *info = member->info;
	const struct mode_spec *mode = &mode_specs[info->mode];

	buffer_printf(&member->part, PPROF_FORMAT_COMMENT "%d", PPROF_FORMAT);
	put_comment(member, &member->part);
	if (info->host) {
		buffer_printf(&member->part, PPROF_HOST_COMMENT "%s",
			      profile_string(member->profile, info->host));
		put_comment(member, &member->part);
	}
	if (info->gaps >= (int64_t)SECOND && !encoder->is_segment) {
		buffer_printf(&member->part, PPROF_GAPS_COMMENT "%" PRId64 " ns", info->gaps);
		put_comment(member, &member->part);
	}
	put_first_type(member);
	if (has_time(info))
		put_value_type(member, PPROF_SAMPLE_TYPE, mode->pprof.time, mode->pprof.time_unit);
	if (member->adds_nanoseconds)
		put_value_type(member, PPROF_SAMPLE_TYPE, mode->nanoseconds_type, "nanoseconds");
	put_value_type(member, PPROF_PERIOD_TYPE, mode->pprof.time, mode->pprof.time_unit);
	protobuf_put_number(&member->out, PPROF_PERIOD,
			    mode->is_time  ? 1 :
			    has_time(info) ? info->period :
					     0);
	protobuf_put_number(&member->out, PPROF_TIME, info->start + encoder->time_shift);
}

static void put_times(struct pprof_encoder *encoder, struct member *member)
{
	const struct profile_info *info = member->info;

	if (encoder->is_segment) {
		protobuf_put_number(&member->part, INTERVAL_START, info->start);
		protobuf_put_number(&member->part, INTERVAL_DURATION, info->duration);
		protobuf_put_message(&member->out, PPROF_INTERVAL, &member->part);
		member->time = (info->start + info->duration / 2) / SECOND;
	}
	if (!encoder->unpacked)
		encoder->start = info->start;
	encoder->end = MAX(encoder->end, info->start + info->duration);
	/* The last one in a file counts. */
	protobuf_put_number(&member->out, PPROF_DURATION, encoder->end - encoder->start);
}

static int compare_frames(const void *a, const void *b, void *profile)
{
	const struct frame *left = profile_frame(profile, *(const uint32_t *)a);
	const struct frame *right = profile_frame(profile, *(const uint32_t *)b);

	return COMPARE(left->path, right->path)		      ?:
		       COMPARE(left->address, right->address) ?:
		       COMPARE(left->name, right->name)	      ?:
								COMPARE(left->offset, right->offset);
}

static int add_locations(struct member *member, const struct sorted_sample *samples, size_t count)
{
	const struct profile *profile = member->profile;
	uint32_t *used = calloc((size_t)profile_frame_count(profile) + 1, sizeof(*used));
	size_t used_count = 0;

	if (!used)
		return -ENOMEM;
	for (const struct sorted_sample *sample = samples; sample < samples + count; sample++) {
		for (size_t at = 0, size; at < sample->depth; at += size) {
			uint32_t frame = sample->frames[at];

			size = pprof_location_size(profile, sample->frames + at,
						   sample->depth - at);
			if (size == 1 && !member->locations[frame]) {
				member->locations[frame] = UINT32_MAX;
				used[used_count++] = frame;
			}
		}
	}
	qsort_r(used, used_count, sizeof(*used), compare_frames, (void *)profile);
	for (size_t i = 0; i < used_count; i++)
		member->locations[used[i]] =
			pprof_dictionary_location(member->dictionary, profile, &used[i], 1);
	free(used);
	return 0;
}

static void put_label(struct member *member, const char *key, uint32_t text, uint64_t number)
{
	if (!text && !number)
		return;
	put_string(member, &member->part, PPROF_LABEL_KEY, key);
	put_string(member, &member->part, PPROF_LABEL_STRING,
		   profile_string(member->profile, text));
	protobuf_put_number(&member->part, PPROF_LABEL_NUMBER, number);
	protobuf_put_message(&member->labels, SAMPLE_LABEL, &member->part);
}

static void put_labels(struct member *member, uint32_t id)
{
	const struct labels *labels = profile_labels(member->profile, id);

	if (!member->labels.size || id != member->encoded_labels) {
		member->encoded_labels = id;
		buffer_resize(&member->labels, 0);
		for (enum label label = 0; label < LABEL_COUNT; label++)
			if (!label_specs[label].is_number)
				put_label(member, label_specs[label].name, labels->of[label], 0);
		put_label(member, PPROF_TIME_LABEL, 0, member->time);
		for (enum label label = 0; label < LABEL_COUNT; label++)
			if (label_specs[label].is_number)
				put_label(member, label_specs[label].name, 0,
					  labels_number(labels, label));
	}
	buffer_append(&member->sample, member->labels.data, member->labels.size);
}

static void put_values(struct member *member, const struct sample *sample)
{
	uint64_t count = sample->waits, time = sample->value;

	if (!mode_specs[member->info->mode].is_time) {
		count = sample->value;
		if (__builtin_mul_overflow(count, member->info->period, &time) || time > INT64_MAX)
			member->out.error = -EOVERFLOW;
	}
	buffer_append_uleb(&member->part, count);
	if (has_time(member->info))
		buffer_append_uleb(&member->part, time);
	if (member->adds_nanoseconds)
		buffer_append_uleb(&member->part, mode_scaled(member->info->mode, time));
	protobuf_put_message(&member->sample, SAMPLE_VALUE, &member->part);
}

static void put_stack(struct member *member, const uint32_t *frames, size_t depth)
{
	for (size_t at = 0, size; at < depth; at += size) {
		uint64_t id = member->locations[frames[at]];

		size = pprof_location_size(member->profile, frames + at, depth - at);
		if (size > 1)
			id = pprof_dictionary_location(member->dictionary, member->profile,
						       frames + at, size);
		buffer_append_uleb(&member->part, id);
	}
	if (depth)
		protobuf_put_message(&member->sample, SAMPLE_LOCATION, &member->part);
}

static int compare_samples(const void *a, const void *b)
{
	const struct sorted_sample *left = a, *right = b;
	int order = COMPARE(left->comm, right->comm);

	for (size_t i = 1; !order && i <= MIN(left->depth, right->depth); i++)
		order = COMPARE(left->frames[left->depth - i], right->frames[right->depth - i]);
	return order ?: COMPARE(left->depth, right->depth) ?: COMPARE(left->sample, right->sample);
}

static void put_samples(struct member *member, const struct sorted_sample *samples, size_t count,
			struct gzip_writer *writer)
{
	for (const struct sorted_sample *sample = samples; sample < samples + count; sample++) {
		put_stack(member, sample->frames, sample->depth);
		put_labels(member, sample->sample->labels);
		put_values(member, sample->sample);
		protobuf_put_message(&member->out, PPROF_SAMPLE, &member->sample);
		if (member->out.size >= FLUSH_SIZE)
			gzip_writer_add(writer, &member->out);
	}
	member->out.error = member->out.error ?: member->labels.error;
	gzip_writer_add(writer, &member->out);
}

static int put_body(struct member *member, struct gzip_writer *writer)
{
	const struct sample *samples = member->samples;
	size_t count = member->count;
	struct sorted_sample *sorted = calloc(count + 1, sizeof(*sorted));
	int err;

	if (!sorted)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		size_t depth;

		sorted[i].sample = &samples[i];
		sorted[i].frames = profile_stack(member->profile, samples[i].stack, &depth);
		sorted[i].depth = depth;
		sorted[i].comm = profile_labels(member->profile, samples[i].labels)->of[LABEL_COMM];
	}
	qsort(sorted, count, sizeof(*sorted), compare_samples);
	err = add_locations(member, sorted, count);
	if (!err)
		put_samples(member, sorted, count, writer);
	pprof_dictionary_flush(member->dictionary, writer);
	free(sorted);
	return err;
}

static int put_member(struct pprof_encoder *encoder, struct member *member, FILE *out)
{
	struct gzip_writer *writer =
		gzip_writer_open(out, encoder->is_segment ? SEGMENT_LEVEL : FILE_LEVEL);
	uint64_t unpacked;
	int err, closed;

	if (!writer)
		return -ENOMEM;
	put_times(encoder, member);
	if (!encoder->unpacked)
		put_header(member, encoder);
	err = put_body(member, writer);
	closed = gzip_writer_close(writer, &unpacked);
	encoder->unpacked += unpacked;
	return err ?: closed;
}

static int write_samples(struct pprof_encoder *encoder, FILE *out, const struct profile *profile,
			 const struct sample *samples, size_t count)
{
	struct member member = {
		.dictionary = &encoder->dictionary,
		.profile = profile,
		.info = profile_info(profile),
		.samples = samples,
		.count = count,
		.adds_nanoseconds = encoder->adds_nanoseconds,
		.locations = calloc(profile_frame_count(profile) + 1, sizeof(*member.locations)),
	};
	int err = member.locations ? profile_error(profile) : -ENOMEM;

	encoder->dictionary.compact = encoder->is_segment;
	if (!err)
		err = put_member(encoder, &member, out);
	free(member.locations);
	buffer_free(&member.out);
	buffer_free(&member.sample);
	buffer_free(&member.part);
	buffer_free(&member.labels);
	return err;
}

int pprof_encoder_write(struct pprof_encoder *encoder, FILE *out, const struct profile *profile)
{
	size_t count;
	const struct sample *samples = profile_samples(profile, &count);

	return write_samples(encoder, out, profile, samples, count);
}

int pprof_encoder_pack(struct pprof_encoder *encoder, struct buffer *out,
		       const struct profile *profile, const struct sample *samples, size_t count)
{
	FILE *stream = open_memstream(&out->data, &out->size);
	int err = stream ? write_samples(encoder, stream, profile, samples, count) : -ENOMEM;

	/* When its last realloc() fails, fclose() drops the data and still returns 0. */
	if (stream && (fclose(stream) || !out->data))
		err = err ?: -ENOMEM;
	out->capacity = out->data ? out->size + 1 : 0;
	return err;
}

void pprof_encoder_free(struct pprof_encoder *encoder)
{
	pprof_dictionary_free(&encoder->dictionary);
	*encoder = (struct pprof_encoder){ 0 };
}
