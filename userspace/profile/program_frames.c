#include "profile/program_frames.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "profile/wait_site.h"

bool program_frames_exist(const struct profile *profile)
{
	for (uint32_t id = 0; id < profile_frame_count(profile); id++)
		if (frame_is_interpreted(profile_frame(profile, id)))
			return true;
	return false;
}

bool program_frames_lack_files(const struct profile *profile)
{
	bool has_files = false, has_java = false;

	for (uint32_t id = 0; id < profile_frame_count(profile); id++) {
		const struct frame *frame = profile_frame(profile, id);

		if (frame_names_file(frame) && !frame->source && !frame->note)
			return true;
		has_files |= frame->path != 0;
		has_java |= frame->kind == FRAME_JAVA;
	}
	return has_java && !has_files;
}

/* The file of the native frame that runs the innermost function. */
static uint32_t find_runtime_file(const struct profile *profile, const uint32_t *frames,
				  size_t innermost, size_t depth)
{
	for (size_t i = innermost; i < depth; i++)
		if (profile_frame(profile, frames[i])->kind == FRAME_NATIVE)
			return profile_frame(profile, frames[i])->path;
	return 0;
}

/* What starts any process or thread, the JVM, or node's callbacks. */
static bool is_start(const struct profile *profile, const struct frame *frame, bool is_root)
{
	const char *file = text_basename(profile_string(profile, frame->path));

	return frame->kind == FRAME_NATIVE &&
	       (is_root || strcmp(profile_string(profile, frame->name), "main") == 0 ||
		fnmatch("@(libc|libpthread|ld-musl|libjli|libuv)[.-]*", file, FNM_EXTMATCH) == 0);
}

static size_t select_of_thread(const struct profile *profile, uint32_t *frames, size_t depth)
{
	size_t innermost = 0, kept, program_end = 0;
	bool only_starts = true, has_stubs;
	uint32_t runtime;

	while (innermost < depth &&
	       !frame_is_interpreted(profile_frame(profile, frames[innermost])))
		innermost++;
	runtime = find_runtime_file(profile, frames, innermost, depth);
	if (!runtime)
		return depth;
	kept = innermost;
	has_stubs = profile_frame(profile, frames[innermost])->kind == FRAME_JAVA;
	for (size_t i = innermost; i < depth; i++) {
		const struct frame *frame = profile_frame(profile, frames[i]);

		if ((frame->kind == FRAME_NATIVE && frame->path == runtime) ||
		    (frame->kind == FRAME_JIT && !frame->note && has_stubs))
			continue;
		frames[kept++] = frames[i];
		if (frame_is_interpreted(frame) || (frame->kind == FRAME_MARKER && i + 1 < depth)) {
			program_end = kept;
			only_starts = true;
		} else {
			only_starts = only_starts && is_start(profile, frame, i + 1 == depth);
		}
	}
	/* A program that embeds the interpreter keeps its frames, from its very start. */
	return only_starts ? program_end : kept;
}

size_t program_frames_select(const struct profile *profile, uint32_t *frames, size_t depth)
{
	struct wait_stack waiter = { profile, frames, depth };
	size_t waker = wait_stack_take_waker(&waiter).depth, kept;

	if (!waker)
		return select_of_thread(profile, frames, depth);
	kept = select_of_thread(profile, frames, waker - 1);
	memmove(frames + kept, frames + waker - 1, (waiter.depth + 1) * sizeof(*frames));
	return kept + 1 + select_of_thread(profile, frames + kept + 1, waiter.depth);
}
