/* The spelled names of the frames and root frames of one profile, or of the two of a diff. */
#pragma once

#include "base/intern.h"
#include "format/side.h"
#include "format/spelling.h"

#define NAME_NONE UINT32_MAX

/* Set the first fields in a zeroed one. After a failure, all calls give NAME_NONE. */
struct name_set {
	const struct profile *profiles[SIDE_COUNT]; /* SIDE_BEFORE is NULL but in a diff */
	struct spelling spelling;
	bool merges_lines; /* a function has one name, whatever the line and wherever it is inlined
			    */

	struct intern texts;
	ARRAY(uint8_t) kinds; /* by name: an enum frame_kind, FRAME_NATIVE where frames disagree */
	uint32_t *of_frames[SIDE_COUNT]; /* the name plus one, or 0 if nobody has asked for it */
	struct buffer text; /* its error is that of the set */
};

/* Returns 0 or -ENOMEM. */
int name_set_open(struct name_set *set);

uint32_t name_set_add_frame(struct name_set *set, enum side side, uint32_t frame);

static inline uint32_t name_set_of_frame(struct name_set *set, enum side side, uint32_t frame)
{
	uint32_t known = set->of_frames[side][frame];

	return known ? known - 1 : name_set_add_frame(set, side, frame);
}

/* NAME_NONE if the sample has no root frame. */
uint32_t name_set_of_root(struct name_set *set, enum side side, const struct sample *sample);

/* "" for NAME_NONE. */
const char *name_set_text(const struct name_set *set, uint32_t name);

void name_set_free(struct name_set *set);
