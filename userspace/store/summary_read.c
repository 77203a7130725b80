/* Only the labels, stacks, frames and names that the range uses enter the profile. */
#include <errno.h>

#include "format/pprof/gzip.h"
#include "format/pprof/pprof_schema.h"
#include "format/pprof/protobuf.h"
#include "store/summary.h"

/* Three bytes can stand for a very deep stack. This bounds the memory that a file can ask. */
#define MAX_FRAMES (GZIP_MAX_SIZE / sizeof(uint32_t))

#define MAX_KEYS 64
#define UNKNOWN UINT32_MAX

/* In each of these, `id` is the profile's, or UNKNOWN. */
struct text {
	const char *data;
	uint32_t size, id;
};

struct texts {
	ARRAY(struct text) all;
};

struct label_set {
	struct labels labels;
	uint64_t value;
	uint32_t id;
	bool is_used, is_kept;
};

struct stored_frame {
	uint64_t fields[FIELD_COUNT];
};

struct stored_stack {
	uint32_t id;
	bool is_used, is_judged, is_kept;
	uint64_t context; /* of that verdict */
};

struct source {
	const struct summary_file *file;
	struct reading *reading;
	int error;

	struct buffer columns[COLUMN_COUNT];
	struct summary_table table; /* the rows in the range, with the file's own numbers */
	enum label
		keys[MAX_KEYS]; /* of the numbers of a set; LABEL_COUNT for one that is not known */
	size_t key_count;
	struct texts label_texts, names;
	ARRAY(struct label_set) labels;
	ARRAY(struct stored_frame) frames;
	ARRAY(uint32_t) frame_ids;
	ARRAY(struct stored_stack) stacks;
};

static void fail(struct source *source, int err)
{
	source->error = source->error ?: err;
}

/* Call it once for a column. */
static struct reader column(struct source *source, enum summary_column id)
{
	struct buffer *out = &source->columns[id];

	if (!source->error)
		source->error = summary_unpack(source->file, id, out);
	return reader_of(out->data, out->size);
}

static void end_column(struct source *source, const struct reader *in)
{
	if (in->failed)
		fail(source, -EBADMSG);
}

static inline uint64_t read_step(struct reader *in, uint64_t *last)
{
	uint64_t step = protobuf_varint(in);

	return *last += step >> 1 ^ -(step & 1);
}

static void read_texts(struct source *source, enum summary_column id, struct texts *texts)
{
	struct reader in = column(source, id);

	while (!source->error && reader_left(&in)) {
		size_t start = in.position;
		const char *data = reader_string(&in);

		fail(source, array_push(&texts->all,
					(struct text){ data, in.position - start - 1, UNKNOWN }));
		end_column(source, &in);
	}
}

static uint32_t add_text(struct source *source, struct texts *texts, uint64_t number)
{
	struct text *text;

	if (number >= texts->all.count) {
		fail(source, -EBADMSG);
		return 0;
	}
	text = &texts->all.items[number];
	if (text->id == UNKNOWN)
		text->id = profile_add_string(source->reading->profile, text->data, text->size);
	return text->id;
}

static void read_info(struct source *source, struct profile_info *info, struct damage *damage)
{
	struct reader in = column(source, COLUMN_INFO);
	uint64_t mode = protobuf_varint(&in);

	*info = (struct profile_info){ .mode = mode, .period = protobuf_varint(&in) };
	damage->error = (int[]){ 0, -ENODATA, -EBADMSG, -EEXIST }[protobuf_varint(&in) % 4];
	damage->good_size = protobuf_varint(&in);
	info->host = profile_add_text(source->reading->profile, reader_string(&in));
	while (reader_left(&in) && source->key_count < MAX_KEYS) {
		const char *name = reader_string(&in);
		enum label *key = &source->keys[source->key_count++];

		while (*key < LABEL_COUNT && strcmp(name, label_specs[*key].name) != 0)
			++*key;
	}
	in.failed |= mode != profile_info(source->reading->profile)->mode || !source->key_count ||
		     reader_left(&in);
	end_column(source, &in);
}

/* Those outside the range are read too, since all are steps from the one before. */
static void read_samples(struct source *source, struct reader parts[PART_COUNT], uint64_t groups)
{
	struct reader stacks = parts[PART_STACKS], values = parts[PART_VALUES];
	struct reader waits = parts[PART_WAITS];
	struct sample sample = { 0 };

	while (groups-- && !source->error) {
		uint64_t count;

		sample.labels += protobuf_varint(&parts[PART_GROUPS]);
		count = protobuf_varint(&parts[PART_GROUPS]);
		if (parts[PART_GROUPS].failed || count > reader_left(&values))
			fail(source, -EBADMSG);
		else
			fail(source, array_reserve(&source->table.samples,
						   source->table.samples.count + count));
		for (sample.stack = 0; count-- && !source->error;) {
			sample.stack += protobuf_varint(&stacks);
			sample.value = protobuf_varint(&values);
			sample.waits = protobuf_varint(&waits);
			source->table.samples.items[source->table.samples.count++] = sample;
		}
	}
	if (stacks.failed || values.failed || waits.failed)
		fail(source, -EBADMSG);
	parts[PART_STACKS] = stacks;
	parts[PART_VALUES] = values;
	parts[PART_WAITS] = waits;
}

static void read_table(struct source *source, enum summary_column first, struct profile_info info,
		       struct summary_findings *findings)
{
	const struct reading *reading = source->reading;
	struct summary_table *table = &source->table;
	struct reader parts[PART_COUNT], *rows = &parts[PART_ROWS];
	uint64_t time = 0, gaps = 0;

	for (enum summary_part part = 0; part < PART_COUNT; part++)
		parts[part] = column(source, first + part);
	while (!source->error && reader_left(rows)) {
		size_t count = table->samples.count;
		uint64_t groups;

		info.start = read_step(rows, &time);
		time += read_step(rows, &info.duration);
		info.gaps = (int64_t)read_step(rows, &gaps);
		groups = protobuf_varint(rows);
		rows->failed |=
			(info.start | info.duration | profile_recorded_time(&info)) > INT64_MAX;
		end_column(source, rows);
		if (info.start < reading->until && time > reading->since) {
			findings->start = findings->end ? findings->start : info.start;
			findings->end = time;
		}
		if (reading_middle(&info) >= reading->until) {
			findings->damage.error = 0;
			break;
		}
		read_samples(source, parts, groups);
		if (reading_middle(&info) < reading->since)
			table->samples.count = count;
		else
			fail(source,
			     array_push(&table->rows,
					(struct summary_row){ info, table->samples.count }));
	}
}

static void read_labels(struct source *source)
{
	struct reader in = column(source, COLUMN_LABELS);
	uint64_t last[MAX_KEYS] = { 0 };

	read_texts(source, COLUMN_LABEL_TEXTS, &source->label_texts);
	while (!source->error && reader_left(&in)) {
		struct label_set set = { .id = UNKNOWN };

		for (size_t i = 0; i < source->key_count; i++) {
			uint64_t number = read_step(&in, &last[i]);
			enum label label = source->keys[i];

			if (label < LABEL_COUNT)
				set.labels.of[label] =
					label_specs[label].is_number ?
						number :
						add_text(source, &source->label_texts, number);
		}
		fail(source, array_push(&source->labels, set));
		end_column(source, &in);
	}
}

static void judge_labels(struct source *source)
{
	struct matcher *matcher = &source->reading->matcher;

	array_for_each(sample, &source->table.samples) {
		if (sample->labels >= source->labels.count || sample->value > INT64_MAX) {
			fail(source, -EBADMSG);
			return;
		}
		source->labels.items[sample->labels].is_used = true;
		source->labels.items[sample->labels].value += sample->value;
	}
	fail(source, profile_error(source->reading->profile));
	array_for_each(set, &source->labels)
		set->is_kept = set->is_used && !source->error &&
			       (!matcher->filter ||
				matcher_keeps_labels(matcher, &set->labels, set->value));
}

static void read_frames(struct source *source)
{
	struct reader in = column(source, COLUMN_FRAMES);
	struct stored_frame frame = { 0 };

	read_texts(source, COLUMN_NAMES, &source->names);
	while (!source->error && reader_left(&in)) {
		for (enum summary_field field = 0; field < FIELD_COUNT; field++)
			read_step(&in, &frame.fields[field]);
		in.failed |= frame.fields[FIELD_KIND] > FRAME_JS;
		fail(source,
		     array_push(&source->frames, frame) ?: array_push(&source->frame_ids, UNKNOWN));
		end_column(source, &in);
	}
}

static uint32_t add_frame(struct source *source, uint32_t number)
{
	const uint64_t *fields = source->frames.items[number].fields;
	struct frame frame = {
		.name = add_text(source, &source->names, fields[FIELD_NAME]),
		.source = add_text(source, &source->names, fields[FIELD_SOURCE]),
		.path = add_text(source, &source->names, fields[FIELD_PATH]),
		.build_id = add_text(source, &source->names, fields[FIELD_BUILD_ID]),
		.note = add_text(source, &source->names, fields[FIELD_NOTE]),
		.line = fields[FIELD_LINES],
		.kind = fields[FIELD_KIND],
		.flags = fields[FIELD_FLAGS],
		.offset = fields[FIELD_OFFSET],
		.address = fields[FIELD_ADDRESS],
	};

	frame_set_start_line(&frame, fields[FIELD_LINES] >> 32);
	return source->frame_ids.items[number] =
		       profile_add_frame(source->reading->profile, &frame);
}

/* `end` follows a stack, of whose frames the outermost `*known` are the profile's ids already. */
static uint32_t add_stack(struct source *source, uint32_t *end, size_t depth, size_t *known)
{
	for (uint32_t *frame = end - depth; frame < end - *known; frame++) {
		uint32_t id = source->frame_ids.items[*frame];

		*frame = id == UNKNOWN ? add_frame(source, *frame) : id;
	}
	*known = depth;
	return profile_add_stack(source->reading->profile, end - depth, depth);
}

static void read_stacks(struct source *source, uint32_t *end)
{
	struct reader shapes = column(source, COLUMN_STACK_SHAPES);
	struct reader frames = column(source, COLUMN_STACK_FRAMES);
	size_t depth = 0, known = 0, seen = 0, total = 0;

	read_frames(source);
	array_for_each(stack, &source->stacks) {
		uint64_t dropped = protobuf_varint(&shapes), added = protobuf_varint(&shapes);

		total += depth;
		if (shapes.failed || dropped > depth || added > PPROF_MAX_DEPTH - depth + dropped ||
		    total > MAX_FRAMES)
			fail(source, -EBADMSG);
		if (source->error)
			return;
		depth -= dropped;
		known = MIN(known, depth);
		while (added--) {
			uint64_t number = protobuf_varint(&frames) ?: ++seen;

			frames.failed |= number > source->frames.count;
			*(end - ++depth) = number - 1;
		}
		end_column(source, &frames);
		if (stack->is_used && !source->error)
			stack->id = add_stack(source, end, depth, &known);
	}
}

static void find_stacks(struct source *source)
{
	uint32_t *frames = malloc(PPROF_MAX_DEPTH * sizeof(*frames));

	fail(source, frames ? 0 : -ENOMEM);
	array_for_each(sample, &source->table.samples) {
		if (source->error || !source->labels.items[sample->labels].is_kept)
			continue;
		if (sample->stack >= PPROF_MAX_ENTRIES)
			fail(source, -EBADMSG);
		while (!source->error && source->stacks.count <= sample->stack)
			fail(source, array_push(&source->stacks, (struct stored_stack){ 0 }));
		if (!source->error)
			source->stacks.items[sample->stack].is_used = true;
	}
	if (!source->error && source->stacks.count)
		read_stacks(source, frames + PPROF_MAX_DEPTH);
	free(frames);
}

static bool keeps_stack(struct reading *reading, struct stored_stack *stack,
			const struct labels *labels)
{
	if (!stack->is_judged || stack->context != matcher_stack_context(labels)) {
		size_t depth;
		const uint32_t *frames = profile_stack(reading->profile, stack->id, &depth);

		stack->is_judged = true;
		stack->context = matcher_stack_context(labels);
		stack->is_kept = matcher_keeps_stack(&reading->matcher, labels, frames, depth);
	}
	return stack->is_kept;
}

static uint32_t add_labels(struct reading *reading, struct labels labels)
{
	if (reading->matcher.filter)
		matcher_take(&reading->matcher, &labels);
	return profile_add_labels(reading->profile, &labels);
}

static int hand_over(struct source *source)
{
	struct reading *reading = source->reading;
	struct sample *samples = source->table.samples.items;
	bool judges_stacks = filter_reads_stacks(reading->matcher.filter);
	size_t at = 0;
	int err = 0;

	for (size_t i = 0; !err && i < source->table.rows.count; i++) {
		const struct summary_row *row = &source->table.rows.items[i];
		struct profile_interval interval = { row->info, samples, 0 };

		for (; at < row->end; at++) {
			struct sample sample = samples[at];
			struct label_set *set = &source->labels.items[sample.labels];

			if (!set->is_kept ||
			    (judges_stacks &&
			     !keeps_stack(reading, &source->stacks.items[sample.stack],
					  &set->labels)))
				continue;
			if (set->id == UNKNOWN)
				set->id = add_labels(reading, set->labels);
			sample.labels = set->id;
			sample.stack = reading->detail ? source->stacks.items[sample.stack].id : 0;
			samples[interval.count++] = sample;
		}
		err = profile_error(reading->profile) ?:
			      reading->matcher.error  ?:
							reading->take(reading->context, &interval);
	}
	return err;
}

int summary_read(const struct summary_file *file, struct reading *reading,
		 struct summary_findings *findings)
{
	bool needs_stacks = reading->detail || filter_reads_stacks(reading->matcher.filter);
	struct source source = { .file = file, .reading = reading };
	struct profile_info info;

	*findings = (struct summary_findings){ 0 };
	read_info(&source, &info, &findings->damage);
	read_table(&source, needs_stacks ? COLUMN_SAMPLES : COLUMN_LOAD, info, findings);
	if (source.table.samples.count)
		read_labels(&source);
	if (!source.error)
		judge_labels(&source);
	if (needs_stacks)
		find_stacks(&source);
	fail(&source, profile_error(reading->profile));
	if (!source.error)
		fail(&source, hand_over(&source));
	for (enum summary_column id = 0; id < COLUMN_COUNT; id++)
		buffer_free(&source.columns[id]);
	array_free(&source.table.rows);
	array_free(&source.table.samples);
	array_free(&source.label_texts.all);
	array_free(&source.names.all);
	array_free(&source.labels);
	array_free(&source.frames);
	array_free(&source.frame_ids);
	array_free(&source.stacks);
	return source.error;
}
