#include "resolve/inlined_frames.h"

void inlined_frames_prepare(struct demangler *demangler, const struct index *index,
			    uint64_t instruction)
{
	struct index_line lines[MAX_INLINE_DEPTH];

	for (size_t i = index_find_lines(index, instruction, lines, MAX_INLINE_DEPTH); i-- > 0;)
		if (lines[i].function)
			demangler_want(demangler, lines[i].function);
}

size_t inlined_frames_add(const struct demangler *demangler, const struct index *index,
			  uint64_t instruction, struct profile *profile, struct frame frame,
			  uint32_t ids[MAX_INLINE_DEPTH])
{
	struct index_line lines[MAX_INLINE_DEPTH];
	size_t found = index_find_lines(index, instruction, lines, MAX_INLINE_DEPTH), count = 0;

	for (const struct index_line *line = lines; line < lines + found; line++) {
		struct frame inlined = frame, *target = line->function ? &inlined : &frame;

		target->source = line->source ? profile_add_text(profile, line->source) : 0;
		target->line = line->line;
		frame_set_start_line(target, line->first_line);
		if (!line->function || count == MAX_INLINE_DEPTH - 1)
			continue;
		inlined.name = profile_add_text(profile, demangler_find(demangler, line->function));
		inlined.offset = 0;
		inlined.flags = FRAME_INLINED;
		ids[count++] = profile_add_frame(profile, &inlined);
	}
	ids[count++] = profile_add_frame(profile, &frame);
	return count;
}
