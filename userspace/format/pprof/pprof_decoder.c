#include "format/pprof/pprof_decoder.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "format/pprof/gzip.h"
#include "format/pprof/pprof_schema.h"
#include "format/read_error.h"
#include "profile/merge.h"

/* An id of one byte may stand for many inlined frames. This bounds the work that a file can ask. */
#define FRAMES_PER_BYTE 8
#define FREE_FRAMES (16 * MIB)

struct pprof_decoder {
	struct gzip_totals totals;
	struct buffer unpacked;
	struct reader message; /* loaded last */
	uint64_t start, duration;
	uint64_t good_size; /* bytes of the file before that message */
	bool has_header;
	struct pprof_header header;
	struct pprof_tables tables;
	struct profile *own;
	uint32_t keys[LABEL_COUNT]; /* the labels' names, as strings of the profile */
	ARRAY(struct sample) samples;
	struct reader last_rest; /* of the sample before, after its first list of locations */
	struct sample last_sample;
	struct labels labels; /* of that sample: a set is added only once a filter has kept it */
	uint64_t remainder; /* of the last change of unit, so that totals stay true */
	uint64_t frame_budget;
	uint32_t stack[PPROF_MAX_DEPTH];
};

struct pprof_decoder *pprof_decoder_new(void)
{
	struct pprof_decoder *decoder = calloc(1, sizeof(*decoder));

	if (decoder)
		decoder->frame_budget = FREE_FRAMES;
	return decoder;
}

void pprof_decoder_free(struct pprof_decoder *decoder)
{
	if (!decoder)
		return;
	profile_free(decoder->own);
	pprof_tables_free(&decoder->tables);
	buffer_free(&decoder->unpacked);
	array_free(&decoder->samples);
	free(decoder);
}

void pprof_decoder_want(struct pprof_decoder *decoder, struct pprof_wish wish)
{
	decoder->header.wish = wish;
}

static bool starts_with_interval(struct reader message)
{
	struct protobuf_field field;

	return protobuf_next(&message, &field) && field.number == PPROF_INTERVAL;
}

/* A segment that was unpacked whole holds many intervals, and is read as one that spans them. */
static void read_tables(struct pprof_decoder *decoder, struct reader message)
{
	uint64_t interval[INTERVAL_FIELDS] = { 0 }, start = 0, duration = 0;
	struct pprof_tables *tables = &decoder->tables;
	struct protobuf_field field;
	size_t intervals = 0;

	while (!tables->error && protobuf_next(&message, &field)) {
		if (field.number == PPROF_INTERVAL) {
			message.failed = !protobuf_numbers(field.bytes, interval, INTERVAL_FIELDS);
			intervals++;
		} else if (field.number == PPROF_TIME) {
			/* A second one is of another profile, whose ids mean other things. */
			if (start || decoder->has_header)
				pprof_tables_fail(tables, -EEXIST);
			start = field.value;
		} else if (field.number == PPROF_DURATION) {
			duration = field.value;
		} else if (field.number != PPROF_SAMPLE) {
			pprof_tables_add(tables, &field);
		}
	}
	decoder->start = intervals == 1 ? interval[INTERVAL_START] : start;
	decoder->duration = intervals == 1 ? interval[INTERVAL_DURATION] : duration;
	if (decoder->start > INT64_MAX || decoder->duration > INT64_MAX)
		decoder->start = decoder->duration = 0;
	if (message.failed)
		pprof_tables_fail(tables, -EBADMSG);
}

static int load_message(struct pprof_decoder *decoder, struct reader message)
{
	struct pprof_tables *tables = &decoder->tables;

	decoder->message = message;
	decoder->frame_budget += FRAMES_PER_BYTE * message.size;
	read_tables(decoder, message);
	if (!decoder->has_header) {
		pprof_header_read(&decoder->header, tables, message);
		tables->is_own = decoder->header.format != 0;
		decoder->has_header = true;
	}
	if (decoder->header.format > PPROF_FORMAT)
		tables->error = -EPROTONOSUPPORT;
	return tables->error;
}

static struct reader unpacked_message(const struct pprof_decoder *decoder)
{
	return reader_of(decoder->unpacked.data, decoder->unpacked.size);
}

int pprof_decoder_load_interval(struct pprof_decoder *decoder, struct reader *in)
{
	int err = decoder->tables.error;

	if (err)
		return err;
	decoder->good_size = decoder->totals.packed;
	buffer_resize(&decoder->unpacked, 0);
	err = gzip_unpack(in, &decoder->totals, &decoder->unpacked);
	if (err == -ENODATA)
		return err;
	pprof_tables_fail(&decoder->tables,
			  err ?: load_message(decoder, unpacked_message(decoder)));
	if (!starts_with_interval(decoder->message))
		pprof_tables_fail(&decoder->tables, -EBADMSG);
	return decoder->tables.error;
}

int pprof_decoder_load_file(struct pprof_decoder *decoder, struct reader *in)
{
	if (!gzip_recognize(in->data, in->size))
		return in->size > GZIP_MAX_SIZE ? -EFBIG :
						  load_message(decoder, reader_slice(in, in->size));
	do {
		int err = gzip_unpack(in, &decoder->totals, &decoder->unpacked);

		if (err)
			return err;
	} while (reader_left(in) && !starts_with_interval(unpacked_message(decoder)));
	return load_message(decoder, unpacked_message(decoder));
}

const struct pprof_header *pprof_decoder_header(const struct pprof_decoder *decoder)
{
	return &decoder->header;
}

void pprof_decoder_time(const struct pprof_decoder *decoder, uint64_t *start, uint64_t *duration)
{
	*start = decoder->start;
	*duration = decoder->duration;
}

static void use_profile(struct pprof_decoder *decoder, struct profile *profile)
{
	pprof_tables_use(&decoder->tables, profile);
	for (enum label label = 0; label < LABEL_COUNT; label++)
		decoder->keys[label] = profile_add_text(profile, label_specs[label].name);
}

static void read_label(struct pprof_decoder *decoder, struct reader bytes)
{
	struct pprof_tables *tables = &decoder->tables;
	uint64_t fields[PPROF_LABEL_FIELDS];
	enum label label = 0;
	uint32_t key;

	if (!protobuf_numbers(bytes, fields, PPROF_LABEL_FIELDS))
		pprof_tables_fail(tables, -EBADMSG);
	key = pprof_tables_string(tables, fields[PPROF_LABEL_KEY]);
	while (label < LABEL_COUNT && key != decoder->keys[label])
		label++;
	if (label == LABEL_COUNT)
		return;
	if (!label_specs[label].is_number)
		decoder->labels.of[label] = pprof_tables_string(tables, fields[PPROF_LABEL_STRING]);
	else if (fields[PPROF_LABEL_NUMBER] <= UINT32_MAX)
		decoder->labels.of[label] = fields[PPROF_LABEL_NUMBER];
}

static uint64_t convert_value(struct pprof_decoder *decoder, uint64_t value)
{
	const struct pprof_header *header = &decoder->header;
	unsigned __int128 scaled;

	if (header->multiplier == header->divisor)
		return value;
	scaled = (unsigned __int128)value * header->multiplier + decoder->remainder;
	decoder->remainder = scaled % header->divisor;
	return MIN(scaled / header->divisor, UINT64_MAX);
}

static void read_values(struct pprof_decoder *decoder, struct reader values, size_t *column,
			struct sample *sample)
{
	for (; reader_left(&values); ++*column) {
		uint64_t value = protobuf_varint(&values);

		if (*column == decoder->header.waits_column)
			sample->waits = value;
		if (*column != decoder->header.value_column)
			continue;
		if (value > INT64_MAX)
			pprof_tables_fail(&decoder->tables, -EDOM);
		sample->value = convert_value(decoder, value);
	}
	if (values.failed)
		pprof_tables_fail(&decoder->tables, -EBADMSG);
}

/* Most samples of a segment have the labels and values of the one before, after their stack. */
static bool repeats_last(const struct pprof_decoder *decoder, const struct reader *rest)
{
	const struct reader *last = &decoder->last_rest;

	return last->size && reader_left(rest) == last->size &&
	       !memcmp(rest->data + rest->position, last->data, last->size);
}

static int read_fields(struct pprof_decoder *decoder, struct reader bytes, struct sample *sample,
		       size_t *depth)
{
	/* A change of unit carries a remainder, so the same bytes can give another value. */
	bool can_repeat = decoder->header.multiplier == decoder->header.divisor;
	struct reader rest = bytes;
	struct protobuf_field field;
	size_t column = 0;

	decoder->labels = (struct labels){ 0 };
	while (protobuf_next(&bytes, &field)) {
		if (field.number == SAMPLE_LOCATION) {
			pprof_tables_stack(&decoder->tables, field.bytes, decoder->stack, depth);
			can_repeat = false;
		} else if (field.number == SAMPLE_VALUE) {
			read_values(decoder, field.bytes, &column, sample);
		} else if (field.number == SAMPLE_LABEL) {
			read_label(decoder, field.bytes);
		}
	}
	decoder->last_rest = reader_slice(&rest, can_repeat ? reader_left(&rest) : 0);
	decoder->last_sample = *sample;
	return bytes.failed || column != decoder->header.value_count ? -EBADMSG : 0;
}

static int read_sample(struct pprof_decoder *decoder, struct reader bytes, struct matcher *matcher,
		       bool wants_stack)
{
	struct pprof_tables *tables = &decoder->tables;
	struct sample sample = { 0 };
	struct protobuf_field field;
	struct reader rest = bytes;
	struct labels labels;
	size_t depth = 0;

	if (protobuf_next(&rest, &field) && field.number == SAMPLE_LOCATION) {
		pprof_tables_stack(tables, field.bytes, decoder->stack, &depth);
		bytes = rest;
	}
	if (repeats_last(decoder, &bytes))
		sample = decoder->last_sample;
	else if (read_fields(decoder, bytes, &sample, &depth))
		return -EBADMSG;
	if (__builtin_sub_overflow(decoder->frame_budget, depth, &decoder->frame_budget))
		return -E2BIG;
	/* After an error of the profile, the stack holds ids of frames that it lacks. */
	if (tables->error || profile_error(tables->profile) || (!sample.value && !sample.waits))
		return 0;
	labels = decoder->labels;
	if (!matcher_keeps(matcher, &labels, decoder->stack, depth, sample.value))
		return matcher->error;
	sample.stack = wants_stack ? profile_add_stack(tables->profile, decoder->stack, depth) : 0;
	sample.labels = profile_add_labels(tables->profile, &labels);
	return array_push(&decoder->samples, sample);
}

int pprof_decoder_read(struct pprof_decoder *decoder, struct profile *profile,
		       struct matcher *matcher, enum profile_detail detail,
		       struct profile_interval *interval)
{
	struct pprof_tables *tables = &decoder->tables;
	struct reader message = decoder->message;
	struct protobuf_field field;

	if (tables->profile != profile)
		use_profile(decoder, profile);
	tables->drops_offsets =
		detail < DETAIL_OFFSETS && !mode_specs[decoder->header.mode].is_time;
	decoder->samples.count = decoder->last_rest.size = 0;
	while (!tables->error && protobuf_next(&message, &field))
		if (field.number == PPROF_SAMPLE)
			pprof_tables_fail(tables, read_sample(decoder, field.bytes, matcher,
							      detail > DETAIL_LOAD));
	*interval = (struct profile_interval){
		.info = { .mode = decoder->header.mode,
			  .start = decoder->start,
			  .duration = decoder->duration,
			  .gaps = decoder->header.gaps < decoder->duration ?
					  (int64_t)decoder->header.gaps :
					  0,
			  .period = decoder->header.period,
			  .host = profile_add_text(profile, decoder->header.host),
			  .unit = decoder->header.unit },
		.samples = decoder->samples.items,
		.count = decoder->samples.count,
	};
	tables->error = profile_error(profile) ?: tables->error;
	return tables->error;
}

int pprof_decoder_add_samples(struct pprof_decoder *decoder)
{
	struct profile_interval interval;

	if (!decoder->own)
		decoder->own = profile_new(decoder->header.mode);
	if (!decoder->own)
		return -ENOMEM;
	if (!pprof_decoder_read(decoder, decoder->own, &(struct matcher){ 0 }, DETAIL_OFFSETS,
				&interval))
		pprof_tables_fail(&decoder->tables, profile_add_interval(decoder->own, &interval));
	return decoder->tables.error;
}

uint64_t pprof_decoder_good_size(const struct pprof_decoder *decoder)
{
	return decoder->good_size;
}

struct profile *pprof_decoder_take_profile(struct pprof_decoder *decoder)
{
	struct profile *profile = decoder->own;

	decoder->own = decoder->tables.profile = NULL;
	return profile;
}

int pprof_decoder_log_error(const struct pprof_decoder *decoder, int err, const char *name)
{
	switch (-err) {
	case EPROTONOSUPPORT:
		return log_error(err,
				 "%s is in format %" PRIu64
				 ", and this cprof reads up to format %d: use a newer cprof",
				 name, decoder->header.format, PPROF_FORMAT);
	case ENODATA:
		return log_error(err, "%s is cut short: get a whole copy", name);
	case EBADMSG:
		if (decoder->tables.has_id_0)
			return log_error(
				err,
				"%s is damaged, or is not valid pprof: a function, location or mapping has the reserved id 0; check its source",
				name);
		return log_error(
			err, "%s is damaged, or is not one pprof profile: check its source", name);
	case EEXIST:
		return log_error(
			err, "%s is several profiles joined: name each as a file of its own", name);
	case EFBIG:
		return log_error(
			err,
			"%s is too large: it unpacks to more than %llu MiB, or %d times its size",
			name, GZIP_MAX_SIZE / MIB, GZIP_MAX_RATIO);
	case E2BIG:
		return log_error(
			err,
			"%s is too large: the limits are %d frames a stack, %d lines a location and %d entries a table",
			name, PPROF_MAX_DEPTH, PPROF_MAX_LINES, PPROF_MAX_ENTRIES);
	case ENOKEY:
		return log_error(err, "%s has no sample type '%s': it has %s", name,
				 decoder->header.wish.type, decoder->header.type_names);
	case EDOM:
		return log_error(err, "%s holds negative values: give both profiles to cprof diff",
				 name);
	default:
		return read_error_log(err, name);
	}
}

bool pprof_decoder_is_damage(int err)
{
	return err == -ENODATA || err == -EBADMSG || err == -EFBIG || err == -E2BIG ||
	       err == -EDOM || err == -EEXIST;
}

void pprof_decoder_warn_of_damage(int err, const char *name, uint64_t good_size)
{
	const char *state = err == -EEXIST ? "joined to another profile" : "damaged";

	log_warning("%s is %s at byte %" PRIu64 ": only the intervals before that are read", name,
		    err == -ENODATA ? "torn" : state, good_size);
}

int pprof_decoder_log_damage(const struct pprof_decoder *decoder, int err, const char *name)
{
	if (!pprof_decoder_is_damage(err))
		return pprof_decoder_log_error(decoder, err, name);
	pprof_decoder_warn_of_damage(err, name, decoder->good_size);
	return 0;
}
