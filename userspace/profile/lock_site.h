/* What a futex wait is for and who asked for it, from the function names on its stack. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "profile/profile.h"

/* From the surest sign of contention to the surest sign of idling. */
enum lock_kind {
	LOCK_MUTEX,
	LOCK_RWLOCK,
	LOCK_MONITOR,
	LOCK_GIL,
	LOCK_SEMAPHORE,
	LOCK_FUTEX, /* none of the others, as far as the names tell */
	LOCK_CONDITION,
	LOCK_JOIN,
};

struct lock_site {
	enum lock_kind kind;
	size_t frame; /* the first outside the threading library; the count if there is none */
};

/* Names come leaf first. A [lock] frame and kernel frames before the user's are passed over. */
struct lock_site lock_site_find(const char *const *names, size_t count);

/* The same where each frame also has a source file, or "". */
struct lock_site lock_site_find_with_sources(const char *const *names, const char *const *sources,
					     size_t count);

/* The kind that a [lock] frame tells by its name or its note, or LOCK_FUTEX. */
enum lock_kind lock_kind_of_frame(const struct profile *profile, const struct frame *frame);

/* "mutex", "condvar" and so on. */
const char *lock_kind_name(enum lock_kind kind);

/* LOCK_FUTEX for any other text. */
enum lock_kind lock_kind_by_name(const char *name);

/*
 * For a wait that an interpreter makes itself, whose site is the function that it was running. The
 * names are of one or more interpreted frames, leaf first. `kind` is what the native ones have
 * told.
 */
struct lock_site lock_site_find_interpreted(const char *const *names, size_t count,
					    enum lock_kind kind);

/*
 * A Java thread parks on a futex of its own. If these interpreted frames are taking a lock of
 * java.util.concurrent, this gives the name of its class and the size of that; else NULL.
 */
const char *lock_site_find_class(const char *const *names, size_t count, int *size);

/* Whether a native function is one of an interpreter's own locks, which its extensions use too. */
bool lock_site_is_interpreters(const char *name);
