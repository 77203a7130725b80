#include "profile/renaming.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "profile/merge.h"

#define PENDING ((void *)UINTPTR_MAX)

/* Goes through a stack from the leaf. */
struct walk {
	const uint32_t *frames;
	size_t depth;
	bool has_offsets, is_called;
};

void renaming_start(struct renaming *renaming, struct renamer *renamer, struct profile *profile,
		    const struct filter *filter, enum profile_detail detail)
{
	*renaming = (struct renaming){ .renamer = renamer, .profile = profile, .detail = detail };
	if (filter) {
		memcpy(renaming->first.by, filter->by, sizeof(filter->by));
		renaming->first.census = filter->census;
		renaming->last = *filter;
		renaming->last.census = NULL;
	}
	renaming->matcher = (struct matcher){ .filter = &renaming->last, .profile = profile };
}

static struct walk walk_start(const struct profile *profile, uint32_t stack)
{
	struct walk walk = { 0 };

	walk.frames = profile_stack(profile, stack, &walk.depth);
	for (size_t i = 0; i < walk.depth && !walk.has_offsets; i++)
		walk.has_offsets = profile_frame(profile, walk.frames[i])->flags & FRAME_HAS_OFFSET;
	return walk;
}

static bool is_signal_return(const struct profile *profile, const struct frame *frame)
{
	const char *name = profile_string(profile, frame->name);

	return !strcmp(name, "__restore_rt") || !strcmp(name, "__kernel_rt_sigreturn");
}

/*
 * The key of the next frame: its id, and the kind of its address, which is not stored. No call
 * ends within a function's first byte, so that is the return from a signal handler, and the frame
 * after it was interrupted; only Go makes up such an address, for its outermost frame. Once that
 * return has begun to run, only its name tells. Python's frames stand inside the loop that runs
 * them.
 */
static uint64_t walk_next(struct walk *walk, const struct profile *profile)
{
	uint64_t id = *walk->frames++;
	const struct frame *frame = profile_frame(profile, id);
	bool is_at_start = frame->flags & FRAME_HAS_OFFSET && frame->offset <= (walk->depth > 1);
	enum address_kind kind = walk->is_called && !is_at_start ? ADDRESS_RETURN : ADDRESS_RUNNING;

	walk->depth--;
	if (frame->kind == FRAME_KERNEL || frame_is_woken_by(profile, frame))
		walk->is_called =
			text_starts_with(profile_string(profile, frame->name), "entry_SYSCALL_");
	else if (frame->kind != FRAME_MARKER && frame->kind != FRAME_PYTHON &&
		 !(frame->flags & FRAME_INLINED))
		walk->is_called =
			!(walk->is_called && is_at_start && frame->kind == FRAME_NATIVE) &&
			!is_signal_return(profile, frame);
	return (uint64_t)(walk->has_offsets || !frame->address ? kind : ADDRESS_VAGUE) << 32 | id;
}

static bool is_in_file(const struct frame *frame)
{
	return frame->kind == FRAME_NATIVE && frame->path;
}

static int prepare_stack(struct renaming *renaming, uint32_t stack)
{
	const struct profile *profile = renaming->profile;

	for (struct walk walk = walk_start(profile, stack); walk.depth;) {
		uint64_t key = walk_next(&walk, profile);
		const struct frame *frame = profile_frame(profile, key);

		if (table_get(&renaming->frames, key))
			continue;
		if (table_put(&renaming->frames, key, PENDING) ||
		    array_push(&renaming->wanted, key))
			return -ENOMEM;
		if (is_in_file(frame))
			renaming->renamer->prepare(renaming->renamer, profile, frame, key >> 32);
	}
	return table_put(&renaming->stacks, stack, PENDING);
}

static uint32_t drop_offset(struct profile *profile, uint32_t id)
{
	struct frame frame = *profile_frame(profile, id);

	frame.address = frame.flags & FRAME_HAS_OFFSET && frame.address >= frame.offset ?
				frame.address - frame.offset :
				0;
	frame.offset = 0;
	frame.flags &= ~FRAME_HAS_OFFSET;
	return profile_add_frame(profile, &frame);
}

static void *keep_stack(struct profile *profile, const uint32_t *frames, size_t depth)
{
	return (void *)(profile_add_stack(profile, frames, depth) + (uintptr_t)1);
}

/* What takes a frame's place is kept as a stack. */
static void rename_frame(struct renaming *renaming, uint64_t key)
{
	struct profile *profile = renaming->profile;
	const struct frame *frame = profile_frame(profile, key);
	uint32_t ids[MAX_INLINE_DEPTH] = { key };
	size_t count = 1;

	if (is_in_file(frame))
		count = renaming->renamer->name(renaming->renamer, profile, frame, key >> 32, ids) ?:
				1;
	if (renaming->detail < DETAIL_OFFSETS && !mode_specs[profile_info(profile)->mode].is_time &&
	    key >> 32 != ADDRESS_VAGUE)
		for (size_t i = 0; i < count; i++)
			ids[i] = drop_offset(profile, ids[i]);
	(void)table_put(&renaming->frames, key, keep_stack(profile, ids, count));
}

/* What is inlined into Python's loop works for the functions that it runs, so it goes inside. */
static int push_frames(struct renaming *renaming, const uint32_t *ids, size_t count)
{
	size_t end = renaming->stack.count, at = end;
	uint32_t *stack;

	if (array_reserve(&renaming->stack, end + count))
		return -ENOMEM;
	if (!count)
		return profile_error(renaming->profile);
	stack = renaming->stack.items;
	while (count > 1 && at &&
	       profile_frame(renaming->profile, stack[at - 1])->kind == FRAME_PYTHON)
		at--;
	memmove(stack + at + count - 1, stack + at, (end - at) * sizeof(*stack));
	memcpy(stack + at, ids, (count - 1) * sizeof(*stack));
	stack[end + count - 1] = ids[count - 1];
	renaming->stack.count += count;
	return 0;
}

static int rename_stack(struct renaming *renaming, uint32_t *stack)
{
	struct profile *profile = renaming->profile;
	void *known = table_get(&renaming->stacks, *stack);

	if (known == PENDING) {
		renaming->stack.count = 0;
		for (struct walk walk = walk_start(profile, *stack); walk.depth;) {
			void *new = table_get(&renaming->frames, walk_next(&walk, profile));
			size_t count;
			const uint32_t *ids = profile_stack(profile, (uintptr_t) new - 1, &count);

			if (push_frames(renaming, ids, count))
				return -ENOMEM;
		}
		known = keep_stack(profile, renaming->stack.items, renaming->stack.count);
		(void)table_put(&renaming->stacks, *stack, known);
	}
	*stack = (uintptr_t)known - 1;
	return 0;
}

static int rename_sample(struct renaming *renaming, struct sample sample)
{
	struct labels labels = *profile_labels(renaming->profile, sample.labels);
	int err = rename_stack(renaming, &sample.stack);
	size_t depth;
	const uint32_t *frames = profile_stack(renaming->profile, sample.stack, &depth);

	if (err || !matcher_keeps_stack(&renaming->matcher, &labels, frames, depth))
		return err ?: renaming->matcher.error;
	matcher_take(&renaming->matcher, &labels);
	sample.labels = profile_add_labels(renaming->profile, &labels);
	sample.stack = renaming->detail == DETAIL_LOAD ? 0 : sample.stack;
	return array_push(&renaming->samples, sample);
}

int renaming_apply(struct renaming *renaming, struct profile_interval *interval)
{
	int err = 0;

	renaming->wanted.count = renaming->samples.count = 0;
	for (size_t i = 0; !err && i < interval->count; i++)
		if (!table_get(&renaming->stacks, interval->samples[i].stack))
			err = prepare_stack(renaming, interval->samples[i].stack);
	renaming->renamer->await(renaming->renamer);
	array_for_each(key, &renaming->wanted)
		rename_frame(renaming, *key);
	for (size_t i = 0; !err && i < interval->count; i++)
		err = rename_sample(renaming, interval->samples[i]);
	interval->samples = renaming->samples.items;
	interval->count = renaming->samples.count;
	return err ?: profile_error(renaming->profile);
}

void renaming_end(struct renaming *renaming)
{
	matcher_free(&renaming->matcher);
	table_free(&renaming->stacks);
	table_free(&renaming->frames);
	array_free(&renaming->wanted);
	array_free(&renaming->stack);
	array_free(&renaming->samples);
}

int renaming_merge(struct profile *into, const struct profile *from, const struct filter *filter,
		   struct renamer *renamer)
{
	struct profile *kept = profile_new(profile_info(from)->mode);
	struct profile_interval interval;
	struct renaming renaming;
	int err;

	if (!kept)
		return -ENOMEM;
	renaming_start(&renaming, renamer, kept, filter, DETAIL_OFFSETS);
	err = profile_merge(kept, from, &renaming.first);
	interval.info = *profile_info(kept);
	interval.samples = profile_samples(kept, &interval.count);
	err = err ?: renaming_apply(&renaming, &interval);
	err = err ?: profile_merge_interval(into, kept, &interval);
	renaming_end(&renaming);
	profile_free(kept);
	return err;
}
