/* The view of --frames program: a stack without the native frames of its interpreter. */
#pragma once

#include <stdbool.h>

#include "profile/profile.h"

/* Whether any frame is an interpreter's. */
bool program_frames_exist(const struct profile *profile);

/* Whether some came from text, so that the native frames around them have no files to go by. */
bool program_frames_lack_files(const struct profile *profile);

/* Takes the frames to hide out of a stack, and returns its new depth. */
size_t program_frames_select(const struct profile *profile, uint32_t *frames, size_t depth);
