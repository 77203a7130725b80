/* The parts of a wait's stack, and the place in the program that waits. Frames come leaf first. */
#pragma once

#include "profile/lock_site.h"
#include "profile/profile.h"

struct wait_stack {
	const struct profile *profile;
	const uint32_t *frames;
	size_t depth;
};

static inline const struct frame *wait_stack_frame(struct wait_stack stack, size_t at)
{
	return profile_frame(stack.profile, stack.frames[at]);
}

static inline const char *wait_stack_name(struct wait_stack stack, size_t at)
{
	return profile_string(stack.profile, wait_stack_frame(stack, at)->name);
}

/* Takes the waker's frames off and returns them. They end with [woken by], or there are none. */
struct wait_stack wait_stack_take_waker(struct wait_stack *stack);

/* Whether the waker has let go of a lock. A timer has not, nor a signal or the end of the process.
 */
bool wait_stack_is_release(struct wait_stack waker);

/* The place of the innermost user frame, or the depth. */
size_t wait_stack_first_user(struct wait_stack stack);

/* For a futex, or the release of one. `known` is the kind if something else tells it. */
struct lock_site wait_site_of_lock(struct wait_stack stack, enum lock_kind known);

/* Places in the stack; the depth for none. */
struct wait_call {
	size_t own; /* the innermost function that is most surely the program's own */
	size_t entry; /* the function of the C library that was called */
};

struct wait_call wait_site_of_call(struct wait_stack stack, bool in_system_call);

/* Whether that frame is of neither the C library, a runtime nor a standard library. */
bool wait_site_is_own(struct wait_stack stack, size_t at);
