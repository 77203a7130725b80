#include "format/pprof_decoder.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "format/gzip.h"
#include "format/pprof_schema.h"

/* An id of one byte may stand for many inlined frames. This bounds the work that a file can ask. */
#define FRAMES_PER_BYTE 8
#define FREE_FRAMES (16 * MIB)

struct label_keys {
	uint32_t pid, comm, unit, container;
};

struct pprof_decoder {
	struct gzip_totals totals;
	struct buffer unpacked;
	struct reader message; /* loaded last */
	uint64_t start, duration;
	uint64_t good_size; /* bytes of the file before that message */
	bool has_header;
	struct pprof_header header;
	struct pprof_tables tables;
	struct label_keys keys;
	ARRAY(struct sample) samples;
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
	profile_free(decoder->tables.profile);
	pprof_tables_free(&decoder->tables);
	buffer_free(&decoder->unpacked);
	array_free(&decoder->samples);
	free(decoder);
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
			message.failed = start != 0;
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

static uint32_t add_text(struct profile *profile, const char *text)
{
	return profile_add_string(profile, text, strlen(text));
}

static int start_profile(struct pprof_decoder *decoder)
{
	struct profile *profile = profile_new(decoder->header.mode);

	if (!profile)
		return -ENOMEM;
	pprof_tables_use(&decoder->tables, profile);
	profile_set_info(profile, &(struct profile_info){
					  .mode = decoder->header.mode,
					  .start = decoder->start,
					  .period = decoder->header.period,
					  .host = add_text(profile, decoder->header.host),
				  });
	decoder->keys = (struct label_keys){
		.pid = add_text(profile, PPROF_PID_LABEL),
		.comm = add_text(profile, PPROF_COMM_LABEL),
		.unit = add_text(profile, PPROF_UNIT_LABEL),
		.container = add_text(profile, PPROF_CONTAINER_LABEL),
	};
	return profile_error(profile);
}

static void extend_profile(struct pprof_decoder *decoder)
{
	struct profile_info info = *profile_info(decoder->tables.profile);
	uint64_t end = MAX(info.start + info.duration, decoder->start + decoder->duration);

	info.start = MIN(info.start, decoder->start);
	info.duration = end - info.start;
	profile_set_info(decoder->tables.profile, &info);
}

static void read_label(struct pprof_decoder *decoder, struct reader bytes, struct labels *labels)
{
	struct pprof_tables *tables = &decoder->tables;
	uint64_t label[LABEL_FIELDS];
	uint32_t key;

	if (!protobuf_numbers(bytes, label, LABEL_FIELDS))
		pprof_tables_fail(tables, -EBADMSG);
	key = pprof_tables_string(tables, label[LABEL_KEY]);
	if (key == decoder->keys.comm)
		labels->comm = pprof_tables_string(tables, label[LABEL_STRING]);
	else if (key == decoder->keys.unit)
		labels->unit = pprof_tables_string(tables, label[LABEL_STRING]);
	else if (key == decoder->keys.container)
		labels->container = pprof_tables_string(tables, label[LABEL_STRING]);
	else if (key == decoder->keys.pid && label[LABEL_NUMBER] <= UINT32_MAX)
		labels->pid = label[LABEL_NUMBER];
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

static int read_sample(struct pprof_decoder *decoder, struct reader bytes)
{
	struct pprof_tables *tables = &decoder->tables;
	struct sample sample = { 0 };
	struct protobuf_field field;
	size_t depth = 0, column = 0;

	while (protobuf_next(&bytes, &field)) {
		if (field.number == SAMPLE_LOCATION)
			pprof_tables_stack(tables, field.bytes, decoder->stack, &depth);
		else if (field.number == SAMPLE_VALUE)
			read_values(decoder, field.bytes, &column, &sample);
		else if (field.number == SAMPLE_LABEL)
			read_label(decoder, field.bytes, &sample.labels);
	}
	if (bytes.failed || column != decoder->header.value_count)
		return -EBADMSG;
	if (__builtin_sub_overflow(decoder->frame_budget, depth, &decoder->frame_budget))
		return -E2BIG;
	if (!sample.value && !sample.waits)
		return 0;
	sample.stack = profile_add_stack(tables->profile, decoder->stack, depth);
	return array_push(&decoder->samples, sample);
}

int pprof_decoder_samples(struct pprof_decoder *decoder, struct sample **samples, size_t *count)
{
	struct pprof_tables *tables = &decoder->tables;
	struct reader message = decoder->message;
	struct protobuf_field field;

	if (!tables->profile)
		pprof_tables_fail(tables, start_profile(decoder));
	decoder->samples.count = 0;
	while (!tables->error && protobuf_next(&message, &field))
		if (field.number == PPROF_SAMPLE)
			pprof_tables_fail(tables, read_sample(decoder, field.bytes));
	if (tables->profile && profile_error(tables->profile))
		tables->error = profile_error(tables->profile);
	if (!tables->error)
		extend_profile(decoder);
	*samples = decoder->samples.items;
	*count = tables->error ? 0 : decoder->samples.count;
	return tables->error;
}

int pprof_decoder_add_samples(struct pprof_decoder *decoder)
{
	struct sample *samples;
	size_t count;
	int err = pprof_decoder_samples(decoder, &samples, &count);

	for (size_t i = 0; i < count; i++)
		profile_add_sample(decoder->tables.profile, &samples[i]);
	return err ?: profile_error(decoder->tables.profile);
}

struct profile *pprof_decoder_profile(const struct pprof_decoder *decoder)
{
	return decoder->tables.profile;
}

struct profile *pprof_decoder_take_profile(struct pprof_decoder *decoder)
{
	struct profile *profile = decoder->tables.profile;

	decoder->tables.profile = NULL;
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
		return log_error(
			err, "%s is damaged, or is not one pprof profile: check its source", name);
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
	case EDOM:
		return log_error(err, "%s holds negative values: give both profiles to cprof diff",
				 name);
	default:
		return log_error(err, "cannot read %s: %s", name, strerror(-err));
	}
}

int pprof_decoder_log_damage(const struct pprof_decoder *decoder, int err, const char *name)
{
	if (err == -EPROTONOSUPPORT || err == -ENOMEM || err == -EOVERFLOW)
		return pprof_decoder_log_error(decoder, err, name);
	log_warning("%s is %s at byte %" PRIu64 ": only the intervals before that are read", name,
		    err == -ENODATA ? "torn" : "damaged", decoder->good_size);
	return 0;
}
