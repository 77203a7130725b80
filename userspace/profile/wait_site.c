#include "profile/wait_site.h"

#include <fnmatch.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

/* Of a threading library, below the site of a wait: native frames, and an interpreter's. */
#define MAX_NATIVE_FRAMES 64
#define MAX_INTERPRETED_FRAMES 16

/* Whose code a frame is. */
enum owner {
	OWNER_C_LIBRARY,
	OWNER_RUNTIME,
	OWNER_STANDARD_LIBRARY,
	OWNER_PACKAGE,
	OWNER_PROGRAM,
};

struct wait_stack wait_stack_take_waker(struct wait_stack *stack)
{
	struct wait_stack waker = { stack->profile, stack->frames, stack->depth };

	while (waker.depth &&
	       !frame_is_woken_by(stack->profile, wait_stack_frame(waker, waker.depth - 1)))
		waker.depth--;
	stack->frames += waker.depth;
	stack->depth -= waker.depth;
	return waker;
}

bool wait_stack_is_release(struct wait_stack waker)
{
	size_t first = wait_stack_first_user(waker);

	for (size_t at = 0; at < first; at++)
		if (strstr(wait_stack_name(waker, at), "futex"))
			return true;
	/* There are no kernel frames with -U. */
	return !first && waker.depth > 1 &&
	       fnmatch("*(_)?(GI_*(_))@(exit|*kill*|raise)", wait_stack_name(waker, 0),
		       FNM_EXTMATCH) != 0;
}

size_t wait_stack_first_user(struct wait_stack stack)
{
	size_t first = stack.depth > 1 && wait_stack_frame(stack, 0)->kind == FRAME_MARKER;

	for (size_t at = first; at < stack.depth; at++)
		if (wait_stack_frame(stack, at)->kind == FRAME_KERNEL)
			first = at + 1;
	return first;
}

/* If the site is in the file of an interpreter that is running a function, it becomes that one. */
static void find_interpreted_site(struct wait_stack stack, struct lock_site *site)
{
	size_t at = site->frame, count = 0, places[MAX_INTERPRETED_FRAMES];
	const char *interpreted[MAX_INTERPRETED_FRAMES];
	uint32_t file = at < stack.depth ? wait_stack_frame(stack, at)->path : 0;
	bool is_own = site->kind == LOCK_GIL || site->kind == LOCK_MONITOR ||
		      (at < stack.depth && lock_site_is_interpreters(wait_stack_name(stack, at)));

	for (; at < stack.depth && count < MAX_INTERPRETED_FRAMES; at++) {
		const struct frame *frame = wait_stack_frame(stack, at);

		if (frame_is_interpreted(frame)) {
			places[count] = at;
			interpreted[count++] = wait_stack_name(stack, at);
		} else if (frame->path != file && frame->kind != FRAME_JIT && !is_own && !count) {
			return;
		}
	}
	if (!count)
		return;
	*site = lock_site_find_interpreted(interpreted, count, site->kind);
	site->frame = places[site->frame];
}

struct lock_site wait_site_of_lock(struct wait_stack stack, enum lock_kind known)
{
	const char *names[MAX_NATIVE_FRAMES], *sources[MAX_NATIVE_FRAMES];
	size_t first = wait_stack_first_user(stack);
	size_t count = MIN(stack.depth - first, MAX_NATIVE_FRAMES);
	struct lock_site site = { .kind = LOCK_FUTEX };

	for (size_t i = 0; i < count; i++) {
		names[i] = wait_stack_name(stack, first + i);
		sources[i] =
			profile_string(stack.profile, wait_stack_frame(stack, first + i)->source);
	}
	if (count)
		site = lock_site_find_with_sources(names, sources, count);
	site.frame = site.frame < count ? first + site.frame : stack.depth;
	if (site.kind == LOCK_FUTEX || known == LOCK_GIL || known == LOCK_MONITOR)
		site.kind = known;
	find_interpreted_site(stack, &site);
	return site;
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && !text_starts_with(text, *prefixes))
		prefixes++;
	return *prefixes;
}

#define STARTS_WITH_ANY(text, ...) starts_with_any(text, (const char *const[]){ __VA_ARGS__, NULL })

static enum owner owner_of_interpreted(const struct frame *frame, const char *name,
				       const char *source)
{
	const char *space = memchr(name, ' ', strcspn(name, "("));

	/* With a perf map, a Java method's name starts with its result. */
	if (frame->kind == FRAME_JAVA)
		return STARTS_WITH_ANY(space ? space + 1 : name, "java.", "javax.", "jdk.", "sun.",
				       "com.sun.", "[") ?
			       OWNER_STANDARD_LIBRARY :
			       OWNER_PROGRAM;
	if (strstr(source, "-packages/") || strstr(source, "/node_modules/"))
		return OWNER_PACKAGE;
	if (*name == '[' || strstr(name, " (node:") || strstr(name, " (<frozen ") ||
	    fnmatch("*/lib*/python[23]*/*", source, 0) == 0)
		return OWNER_STANDARD_LIBRARY;
	/* Such as /usr/bin/gunicorn, which only starts a package. */
	return *source == '/' && !strchr(text_basename(source), '.') ? OWNER_PACKAGE :
								       OWNER_PROGRAM;
}

static enum owner owner_of(struct wait_stack stack, size_t at, bool has_interpreter)
{
	const struct frame *frame = wait_stack_frame(stack, at);
	const char *name = wait_stack_name(stack, at);
	const char *file = frame->path ? text_basename(profile_string(stack.profile, frame->path)) :
					 name; /* which starts with its file if it has none */

	if (frame_is_interpreted(frame))
		return owner_of_interpreted(frame, name,
					    profile_string(stack.profile, frame->source));
	if (frame->kind == FRAME_MARKER || !strcmp(name, "_start") ||
	    STARTS_WITH_ANY(file, "libc.", "libc-", "libpthread", "ld-", "libgcc_s.") ||
	    STARTS_WITH_ANY(name, "__", "pthread_", "_IO_"))
		return OWNER_C_LIBRARY;
	if (has_interpreter)
		return OWNER_RUNTIME;
	if (STARTS_WITH_ANY(file, "libstdc++.", "libc++.") ||
	    STARTS_WITH_ANY(name + (*name == '<'), "std::", "core::", "runtime.", "runtime/",
			    "syscall.", "internal/", "os.", "net.", "io.", "bufio.", "sync."))
		return OWNER_STANDARD_LIBRARY;
	return strstr(file, ".so") ? OWNER_PACKAGE : OWNER_PROGRAM;
}

static bool is_interpreted(struct wait_stack stack, size_t from)
{
	while (from < stack.depth && !frame_is_interpreted(wait_stack_frame(stack, from)))
		from++;
	return from < stack.depth;
}

bool wait_site_is_own(struct wait_stack stack, size_t at)
{
	return owner_of(stack, at, is_interpreted(stack, 0)) >= OWNER_PACKAGE;
}

struct wait_call wait_site_of_call(struct wait_stack stack, bool in_system_call)
{
	struct wait_call call = { stack.depth, stack.depth };
	size_t first = wait_stack_first_user(stack);
	enum owner best = OWNER_C_LIBRARY;
	bool has_interpreter = is_interpreted(stack, first);

	for (size_t at = first; at < stack.depth && best != OWNER_PROGRAM; at++) {
		/* A static program has its C library in its own file. */
		bool is_wrapper = at == first && in_system_call &&
				  wait_stack_frame(stack, at)->kind == FRAME_NATIVE;
		enum owner owner =
			is_wrapper ? OWNER_C_LIBRARY : owner_of(stack, at, has_interpreter);

		if (owner > best) {
			best = owner;
			call.own = at;
		} else if (best == OWNER_C_LIBRARY &&
			   wait_stack_frame(stack, at)->kind != FRAME_MARKER &&
			   !strstr(wait_stack_name(stack, at), "@0x")) {
			call.entry = at;
		}
	}
	if (best == OWNER_C_LIBRARY)
		call.entry = first;
	return call;
}
