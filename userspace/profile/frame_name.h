/* What a frame's name alone tells, for profiles in text, which keep nothing else. */
#pragma once

#include <stdbool.h>

#include "profile/profile.h"

/* FRAME_NATIVE unless the name is a marker or a kernel address, or ends in "_[k]" or "_[j]". */
enum frame_kind frame_name_kind(const char *name);

/* Whether this is the outermost kernel frame of a system call, fault, interrupt or kernel thread.
 */
bool frame_name_is_kernel_entry(const char *name);
