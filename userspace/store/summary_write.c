/* All numbers are varints, mostly of the step from the one before, which compresses better. */
#include <errno.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/file.h"
#include "format/pprof/protobuf.h"
#include "profile/sorted_stacks.h"
#include "store/summary.h"

#define ZSTD_LEVEL 3

/* Numbers the ids of a profile from 0, as they are first used. */
struct numbering {
	uint32_t *numbers; /* by id: the number plus one, or 0 */
	uint32_t count;
};

struct writing {
	const struct profile *profile;
	struct buffer columns[COLUMN_COUNT];
	struct numbering label_texts, labels, names, frames, stacks;
	uint64_t last_labels[LABEL_COUNT], last_frame[FIELD_COUNT];
};

static void put(struct writing *writing, enum summary_column column, uint64_t number)
{
	buffer_append_uleb(&writing->columns[column], number);
}

static void put_step(struct writing *writing, enum summary_column column, uint64_t *last,
		     uint64_t number)
{
	uint64_t step = number - *last;

	put(writing, column, step << 1 ^ -(step >> 63));
	*last = number;
}

/* Returns whether the id is new. */
static bool number(struct numbering *numbering, uint32_t id)
{
	if (numbering->numbers[id])
		return false;
	numbering->numbers[id] = ++numbering->count;
	return true;
}

static uint32_t put_text(struct writing *writing, enum summary_column column, uint32_t id)
{
	struct numbering *texts = column == COLUMN_NAMES ? &writing->names : &writing->label_texts;
	const char *text = profile_string(writing->profile, id);

	if (number(texts, id))
		buffer_append(&writing->columns[column], text, strlen(text) + 1);
	return texts->numbers[id] - 1;
}

static uint32_t put_labels(struct writing *writing, uint32_t id)
{
	const uint32_t *values = profile_labels(writing->profile, id)->of;

	for (enum label label = number(&writing->labels, id) ? 0 : LABEL_COUNT; label < LABEL_COUNT;
	     label++)
		put_step(writing, COLUMN_LABELS, &writing->last_labels[label],
			 label_specs[label].is_number ?
				 values[label] :
				 put_text(writing, COLUMN_LABEL_TEXTS, values[label]));
	return writing->labels.numbers[id] - 1;
}

static void put_frame(struct writing *writing, uint32_t id)
{
	const struct frame *frame = profile_frame(writing->profile, id);
	uint64_t lines = (uint64_t)frame->start_line << 32 | frame->line;
	const uint64_t fields[FIELD_COUNT] = { frame->name,	frame->source, frame->path,
					       frame->build_id, frame->note,   lines,
					       frame->kind,	frame->flags,  frame->offset,
					       frame->address };

	if (!number(&writing->frames, id)) {
		put(writing, COLUMN_STACK_FRAMES, writing->frames.numbers[id]);
		return;
	}
	put(writing, COLUMN_STACK_FRAMES, 0);
	for (enum summary_field field = 0; field < FIELD_COUNT; field++)
		put_step(writing, COLUMN_FRAMES, &writing->last_frame[field],
			 field < FIELD_STRINGS ? put_text(writing, COLUMN_NAMES, fields[field]) :
						 fields[field]);
}

/* In order from the root, each without the frames that it shares with the one before. */
static int put_stacks(struct writing *writing, const struct summary_table *table)
{
	struct sorted_stacks sorted = { 0 };
	size_t last_depth = 0;
	int err = sorted_stacks_make(&sorted, writing->profile, table->samples.items,
				     table->samples.count);

	array_for_each(stack, &sorted.stacks) {
		number(&writing->stacks, stack->id);
		put(writing, COLUMN_STACK_SHAPES, last_depth - stack->shared);
		put(writing, COLUMN_STACK_SHAPES, stack->depth - stack->shared);
		for (size_t i = stack->depth - stack->shared; i--;)
			put_frame(writing, stack->frames[i]);
		last_depth = stack->depth;
	}
	array_free(&sorted.stacks);
	return err;
}

static int compare_samples(const void *a, const void *b)
{
	const struct sample *left = a, *right = b;

	return COMPARE(left->labels, right->labels) ?: COMPARE(left->stack, right->stack);
}

/* Takes the samples with the labels of the first, and returns the next. */
static const struct sample *put_group(struct writing *writing, enum summary_column table,
				      const struct sample *sample, const struct sample *end)
{
	uint32_t labels = sample->labels, last_stack = 0, count = 0;

	for (; sample < end && sample->labels == labels; count++) {
		struct sample sum = *sample++;

		for (; sample < end && !compare_samples(sample, &sum); sample++) {
			sum.value += sample->value;
			sum.waits += sample->waits;
		}
		put(writing, table + PART_STACKS, sum.stack - last_stack);
		put(writing, table + PART_VALUES, sum.value);
		put(writing, table + PART_WAITS, sum.waits);
		last_stack = sum.stack;
	}
	put(writing, table + PART_GROUPS, count);
	return sample;
}

static void put_table(struct writing *writing, enum summary_column column,
		      struct summary_table *table)
{
	const struct sample *sample = table->samples.items;
	uint64_t time = 0, duration = 0, gaps = 0;
	size_t start = 0;

	array_for_each(each, &table->samples) {
		each->labels = put_labels(writing, each->labels);
		each->stack = column == COLUMN_LOAD ? 0 : writing->stacks.numbers[each->stack] - 1;
	}
	array_for_each(row, &table->rows) {
		uint32_t last_labels = 0, groups = 0;

		if (row->end > start)
			qsort(table->samples.items + start, row->end - start, sizeof(*sample),
			      compare_samples);
		for (; row->end > start && sample < table->samples.items + row->end; groups++) {
			put(writing, column + PART_GROUPS, sample->labels - last_labels);
			last_labels = sample->labels;
			sample =
				put_group(writing, column, sample, table->samples.items + row->end);
		}
		put_step(writing, column + PART_ROWS, &time, row->info.start);
		put_step(writing, column + PART_ROWS, &duration, row->info.duration);
		put_step(writing, column + PART_ROWS, &gaps, row->info.gaps);
		put(writing, column + PART_ROWS, groups);
		time += duration;
		start = row->end;
	}
}

static void put_info(struct writing *writing, const struct summary *summary)
{
	struct profile_info info = summary->samples.rows.count ?
					   summary->samples.rows.items[0].info :
					   *profile_info(summary->profile);
	const char *host = profile_string(summary->profile, info.host);
	int error = summary->damage.error;

	put(writing, COLUMN_INFO, info.mode);
	put(writing, COLUMN_INFO, info.period);
	put(writing, COLUMN_INFO, !error ? 0 : error == -ENODATA ? 1 : error == -EEXIST ? 3 : 2);
	put(writing, COLUMN_INFO, summary->damage.good_size);
	buffer_append(&writing->columns[COLUMN_INFO], host, strlen(host) + 1);
	for (const struct label_spec *spec = label_specs; spec < label_specs + LABEL_COUNT; spec++)
		buffer_append(&writing->columns[COLUMN_INFO], spec->name, strlen(spec->name) + 1);
}

static int write_columns(struct writing *writing, struct summary_header *header, int fd)
{
	ZSTD_CCtx *context = ZSTD_createCCtx();
	struct buffer out = { .error = context ? 0 : -ENOMEM };
	int err;

	buffer_append(&out, header, sizeof(*header));
	for (enum summary_column id = 0; !out.error && id < COLUMN_COUNT; id++) {
		const struct buffer *column = &writing->columns[id];
		size_t size = ZSTD_compressBound(column->size);
		char *room = buffer_reserve(&out, size);

		out.error = out.error ?: column->error;
		if (out.error || !column->size)
			continue;
		ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, ZSTD_LEVEL);
		ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
		size = ZSTD_compress2(context, room, size, column->data, column->size);
		if (ZSTD_isError(size) || column->size > GIB)
			out.error = ZSTD_isError(size) ? -ENOMEM : -EFBIG;
		else
			buffer_resize(&out, out.size + size);
		header->sizes[id] = size;
	}
	if (!out.error)
		memcpy(out.data, header, sizeof(*header));
	err = out.error ?: file_write_all(fd, out.data, out.size);
	ZSTD_freeCCtx(context);
	buffer_free(&out);
	return err;
}

int summary_write(struct summary *summary, const struct summary_origin *origin, int fd)
{
	const struct profile *profile = summary->profile;
	struct writing writing = { .profile = profile };
	const struct {
		struct numbering *numbering;
		size_t ids;
	} all[] = { { &writing.label_texts, profile_string_count(profile) },
		    { &writing.labels, profile_labels_count(profile) },
		    { &writing.names, profile_string_count(profile) },
		    { &writing.frames, profile_frame_count(profile) },
		    { &writing.stacks, profile_stack_count(profile) } };
	struct summary_header header = { SUMMARY_MAGIC, SUMMARY_VERSION,
					 .origin_size = origin->size,
					 .origin_modified = origin->modified };
	int err = profile_error(profile);

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		all[i].numbering->numbers = calloc(all[i].ids + 1, sizeof(uint32_t));
		err = all[i].numbering->numbers ? err : -ENOMEM;
	}
	err = err ?: put_stacks(&writing, &summary->samples);
	if (!err) {
		put_info(&writing, summary);
		put_table(&writing, COLUMN_LOAD, &summary->load);
		put_table(&writing, COLUMN_SAMPLES, &summary->samples);
		err = write_columns(&writing, &header, fd);
	}
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		free(all[i].numbering->numbers);
	for (enum summary_column id = 0; id < COLUMN_COUNT; id++)
		buffer_free(&writing.columns[id]);
	return err;
}
