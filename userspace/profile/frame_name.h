/* What a frame's name alone tells, for profiles in text, which keep nothing else. */
#pragma once

#include "profile/profile.h"

/*
 * FRAME_NATIVE unless the name is a marker, a kernel address or one of the kernel's entry points,
 * is spelled as a Python function, or ends in "_[k]" or "_[j]".
 */
enum frame_kind frame_name_kind(const char *name);
