/*
 * A file is suspect if one side has unnamed frames of it and the other next to none. But the other
 * side may just not run that code, so it must also give a clue that it has names for it:
 *
 * - In the same build of the file, a name for the same address.
 * - In another build, a name that the first side lacks.
 * - In text, which has no paths, as many such names in a row, between the same two functions.
 */
#include "query/unnamed_files.h"

#include <errno.h>
#include <string.h>

#include "base/hash.h"
#include "base/intern.h"
#include "base/table.h"
#include "base/text.h"
#include "format/span.h"

#define LEAST_SHARE 0.01
#define NO_FILE UINT32_MAX

struct file {
	const char *name;
	uint64_t unnamed[SIDE_COUNT], explained; /* the latter of the side that is being judged */
	const struct sample *counted, *counted_explained;
	const char
		*build_id; /* that the other side has new names for: NULL if none, "" if unsure */
};

struct frame_facts {
	uint32_t file; /* if it has no name; else NO_FILE */
	bool is_used;
	bool is_new; /* it is native, and the side that is being judged lacks its name */
};

struct survey {
	const struct profile *profiles[SIDE_COUNT];
	struct frame_facts *facts[SIDE_COUNT];
	struct intern file_names;
	ARRAY(struct file) files;
	struct table clues; /* hashes */
	int error;
};

static uint64_t hash_text(const char *text)
{
	return hash_bytes(text, strlen(text));
}

static const char *name_of(const struct profile *profile, uint32_t frame)
{
	return profile_string(profile, profile_frame(profile, frame)->name);
}

static uint32_t file_of_name(struct survey *survey, const char *name)
{
	struct span file = { name, strlen(name) };
	uint32_t id = NO_FILE;
	int added;

	if (!span_take_last(&file, "0123456789abcdef").size || !span_drop_suffix(&file, "@0x") ||
	    !file.size || survey->error)
		return NO_FILE;
	added = intern_add(&survey->file_names, file.data, file.size, &id);
	if (added > 0)
		added = array_push(&survey->files,
				   (struct file){ .name = intern_data(&survey->file_names, id) });
	survey->error = added;
	return added ? NO_FILE : id;
}

static void count_unnamed(struct survey *survey, enum side side)
{
	const struct profile *profile = survey->profiles[side];
	struct frame_facts *facts =
		calloc((size_t)profile_frame_count(profile) + 1, sizeof(*facts));
	size_t count, depth;
	const struct sample *samples = profile_samples(profile, &count);

	survey->facts[side] = facts;
	if (!facts) {
		survey->error = -ENOMEM;
		return;
	}
	for (const struct sample *sample = samples; sample < samples + count; sample++) {
		const uint32_t *frames = profile_stack(profile, sample->stack, &depth);

		while (sample->value && depth--) {
			struct frame_facts *frame = &facts[frames[depth]];
			struct file *file;

			if (!frame->is_used)
				frame->file = file_of_name(survey, name_of(profile, frames[depth]));
			frame->is_used = true;
			file = frame->file == NO_FILE ? NULL : &survey->files.items[frame->file];
			if (file && file->counted != sample) {
				file->counted = sample;
				file->unnamed[side] += sample->value;
			}
		}
	}
}

static double share_of(const struct survey *survey, const struct file *file, enum side side)
{
	return (double)file->unnamed[side] / (double)MAX(profile_total(survey->profiles[side]), 1);
}

static bool is_suspect(const struct survey *survey, const struct file *file, enum side side)
{
	double share = share_of(survey, file, side);

	return share >= LEAST_SHARE && share_of(survey, file, !side) < share / 10;
}

static void add_clue(struct survey *survey, uint64_t clue)
{
	survey->error = survey->error ?: table_put(&survey->clues, clue, survey);
}

static uint64_t clue_of_address(const char *build_id, uint64_t address)
{
	return hash_mix(hash_text(build_id), hash_word(address));
}

/* From the frames of the other side. A name of the judged side is entered as a clue of its own. */
static void gather_frames(struct survey *survey, enum side judged)
{
	const struct profile *profile = survey->profiles[!judged];

	for (uint32_t id = 0; id < profile_frame_count(survey->profiles[judged]); id++)
		if (survey->facts[judged][id].is_used)
			add_clue(survey, hash_text(name_of(survey->profiles[judged], id)));
	for (uint32_t id = 0; id < profile_frame_count(profile); id++) {
		const struct frame *frame = profile_frame(profile, id);
		const char *file = text_basename(profile_string(profile, frame->path));
		const char *build_id =
			frame->address ? profile_string(profile, frame->build_id) : "";
		struct frame_facts *facts = &survey->facts[!judged][id];
		const char **known;
		uint32_t place;

		facts->is_new = facts->is_used && facts->file == NO_FILE &&
				frame->kind == FRAME_NATIVE &&
				!table_get(&survey->clues, hash_text(name_of(profile, id)));
		if (!facts->is_new || !intern_find(&survey->file_names, file, strlen(file), &place))
			continue;
		known = &survey->files.items[place].build_id;
		*known = !*known || !strcmp(*known, build_id) ? build_id : "";
		add_clue(survey, clue_of_address(build_id, frame->address));
		add_clue(survey, clue_of_address(build_id, frame->address - frame->offset));
	}
}

static bool is_named_in_file(const struct survey *survey, const struct profile *profile,
			     uint32_t id, const struct file *file)
{
	const struct frame *frame = profile_frame(profile, id);
	const char *build_id = profile_string(profile, frame->build_id);
	uint64_t address = strtoull(strrchr(name_of(profile, id), 'x') + 1, NULL, 16);

	return file->build_id && (!*build_id || strcmp(build_id, file->build_id) != 0 ||
				  table_get(&survey->clues, clue_of_address(build_id, address)));
}

/*
 * The clue of a run of frames, from `inner` up to `outer`; or 0. A run that calls nothing could be
 * any code, so it counts only if it may be the program's own, which is there if its comm is.
 */
static uint64_t clue_of_run(const struct profile *profile, const struct sample *sample,
			    size_t inner, size_t outer, const char *file)
{
	const char *comm =
		profile_string(profile, profile_labels(profile, sample->labels)->of[LABEL_COMM]);
	size_t depth;
	const uint32_t *frames = profile_stack(profile, sample->stack, &depth);
	uint64_t clue = hash_text(outer < depth ? name_of(profile, frames[outer]) : "");
	enum frame_kind callee =
		inner ? profile_frame(profile, frames[inner - 1])->kind : FRAME_KERNEL;

	for (size_t i = inner; i < outer; i++)
		if (!(profile_frame(profile, frames[i])->flags & FRAME_INLINED))
			clue = hash_word(clue);
	if (callee != FRAME_KERNEL && callee != FRAME_MARKER)
		return hash_mix(clue, hash_text(name_of(profile, frames[inner - 1])));
	return !file || !strncmp(file, comm, COMM_MAX_LENGTH) ? hash_mix(clue, ~hash_text(comm)) :
								0;
}

static void gather_runs(struct survey *survey, enum side side, const struct sample *sample)
{
	const struct profile *profile = survey->profiles[side];
	size_t depth;
	const uint32_t *frames = profile_stack(profile, sample->stack, &depth);

	for (size_t inner = 0, outer = 0; inner < depth; inner = ++outer) {
		while (outer < depth && survey->facts[side][frames[outer]].is_new &&
		       !profile_frame(profile, frames[outer])->path)
			outer++;
		if (outer > inner)
			add_clue(survey, clue_of_run(profile, sample, inner, outer, NULL));
	}
}

static void count_explained(struct survey *survey, enum side side, const struct sample *sample)
{
	const struct profile *profile = survey->profiles[side];
	const struct frame_facts *facts = survey->facts[side];
	size_t depth;
	const uint32_t *frames = profile_stack(profile, sample->stack, &depth);

	for (size_t inner = 0, outer; inner < depth; inner = outer) {
		uint32_t id = facts[frames[inner]].file;
		struct file *file = id == NO_FILE ? NULL : &survey->files.items[id];
		bool is_named = false;

		for (outer = inner; outer < depth && facts[frames[outer]].file == id; outer++)
			is_named |= file && is_named_in_file(survey, profile, frames[outer], file);
		if (file && file->counted_explained != sample &&
		    (is_named || table_get(&survey->clues, clue_of_run(profile, sample, inner,
								       outer, file->name)))) {
			file->counted_explained = sample;
			file->explained += sample->value;
		}
	}
}

static void for_each_sample(struct survey *survey, enum side side,
			    void (*take)(struct survey *, enum side, const struct sample *))
{
	size_t count;
	const struct sample *samples = profile_samples(survey->profiles[side], &count);

	for (size_t i = 0; i < count && !survey->error; i++)
		if (samples[i].value)
			take(survey, side, &samples[i]);
}

static int compare_files(const void *left, const void *right)
{
	return strcmp(((const struct file *)left)->name, ((const struct file *)right)->name);
}

static void judge_side(struct survey *survey, enum side side, unnamed_files_visitor *visit)
{
	ARRAY(struct file) found = { 0 };
	bool has_suspects = false;

	array_for_each(file, &survey->files) {
		has_suspects |= is_suspect(survey, file, side);
		file->explained = 0;
		file->build_id = NULL;
	}
	if (!has_suspects || survey->error)
		return;
	gather_frames(survey, side);
	for_each_sample(survey, !side, gather_runs);
	for_each_sample(survey, side, count_explained);
	array_for_each(file, &survey->files)
		if (is_suspect(survey, file, side) &&
		    file->explained > (file->unnamed[side] - 1) / 2)
			survey->error = survey->error ?: array_push(&found, *file);
	array_sort(&found, compare_files);
	array_for_each(file, &found)
		visit(side, file->name, share_of(survey, file, side));
	array_free(&found);
	table_free(&survey->clues);
}

int unnamed_files_visit(const struct profile *before, const struct profile *after,
			unnamed_files_visitor *visit)
{
	struct survey survey = { .profiles = { [SIDE_BEFORE] = before, [SIDE_AFTER] = after } };

	count_unnamed(&survey, SIDE_BEFORE);
	count_unnamed(&survey, SIDE_AFTER);
	judge_side(&survey, SIDE_BEFORE, visit);
	judge_side(&survey, SIDE_AFTER, visit);
	free(survey.facts[SIDE_BEFORE]);
	free(survey.facts[SIDE_AFTER]);
	intern_free(&survey.file_names);
	array_free(&survey.files);
	return survey.error;
}
