/* Keeps a history of waits small: a crowd of idle threads is stored as one. */
#pragma once

#include "profile/profile.h"

/*
 * Takes the samples of one interval before they are added to the profile, and gives such threads
 * the same labels. It leaves samples as they are if memory runs out.
 */
void idle_threads_merge(struct profile *profile, struct sample *samples, size_t count);
