#include "resolve/lock_object.h"

#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "profile/lock_site.h"

/* The frames that tell a wait's kind are among this many innermost ones. */
#define MAX_TELLING_FRAMES 64

/*
 * glibc's pthread_cond_t waits on either of two words. They stand at this offset, and 8 bytes
 * earlier from 2.41 on, which is also the first to have sched_setattr().
 */
#define CONDITION_SIZE 48
#define CONDITION_WORDS 40
#define CONDITION_WORDS_2_41 32

/* The data symbol that covers the futex. Its start is given as an address in the process. */
static bool find_symbol(const struct trace *trace, struct index_symbol *symbol)
{
	uint64_t address = 0, bias;
	const struct index *index = location_index(&trace->futex_file, &address);

	if (!index)
		return false;
	bias = location_instruction(&trace->futex_file) - address;
	if (!index_find_data(index, trace->futex - bias, symbol))
		return false;
	symbol->start += bias;
	return true;
}

void lock_object_prepare(const struct namer *namer, const struct trace *trace)
{
	struct index_symbol symbol;

	if (find_symbol(trace, &symbol))
		demangler_want(namer->demangler, symbol.name);
}

/* Other libraries wait on one word, or without WAIT_BITSET, and call the futex from elsewhere. */
static bool is_pthread_condition(const struct profile *profile, const struct trace *trace,
				 const uint32_t *frames, size_t depth)
{
	const char *names[MAX_TELLING_FRAMES];
	bool in_pthread = false;
	size_t count = 0;

	for (size_t i = 0; i < depth && count < ARRAY_SIZE(names); i++) {
		const struct frame *frame = profile_frame(profile, frames[i]);

		if (frame->kind == FRAME_KERNEL)
			continue;
		names[count] = profile_string(profile, frame->name);
		in_pthread |= strstr(names[count++], "pthread_cond_") != NULL;
	}
	return (trace->flags & STACK_FUTEX_BITSET) && in_pthread &&
	       lock_site_find(names, count).kind == LOCK_CONDITION;
}

static uint64_t condition_start(const struct trace *trace, const struct index_symbol *symbol)
{
	uint64_t words = trace->futex & ~7ULL, address;
	const struct index *libc =
		location_index(&trace->frames.items[trace->kernel_depth], &address);

	if (symbol && symbol->size == CONDITION_SIZE)
		return symbol->start;
	words -= libc && index_defines(libc, "sched_setattr") ? CONDITION_WORDS_2_41 :
								CONDITION_WORDS;
	return symbol ? MAX(words, symbol->start) : words;
}

uint32_t lock_object_add_frame(const struct namer *namer, struct profile *profile,
			       const struct trace *trace, const uint32_t *frames, size_t depth)
{
	struct index_symbol found;
	const struct index_symbol *symbol = find_symbol(trace, &found) ? &found : NULL;
	uint64_t object = trace->futex;
	struct buffer name = { 0 };
	uint32_t id;

	if (is_pthread_condition(profile, trace, frames, depth))
		object = condition_start(trace, symbol);
	buffer_append_string(&name, PROFILE_LOCK_PREFIX);
	if (symbol)
		buffer_append_string(&name, demangler_find(namer->demangler, symbol->name));
	else
		buffer_printf(&name, "0x%" PRIx64, object);
	if (symbol && object != symbol->start)
		buffer_printf(&name, "+%" PRIu64, object - symbol->start);
	buffer_append_byte(&name, ']');
	id = namer_add_marker(profile, name.error ? PROFILE_LOCK_PREFIX "?]" : name.data);
	buffer_free(&name);
	return id;
}
