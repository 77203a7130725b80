/* The frames that --lines makes of one instruction in a file. */
#pragma once

#include "binary/index/index.h"
#include "profile/profile.h"
#include "resolve/symbols/demangler.h"

/* Queues the names of the functions that are inlined there. */
void inlined_frames_prepare(struct demangler *demangler, const struct index *index,
			    uint64_t instruction);

/* Adds those functions, innermost first, and then `frame` with its line. Returns how many. */
size_t inlined_frames_add(const struct demangler *demangler, const struct index *index,
			  uint64_t instruction, struct profile *profile, struct frame frame,
			  uint32_t ids[MAX_INLINE_DEPTH]);
