#include "resolve/lock_object.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/text.h"
#include "profile/lock_site.h"

/* The frames that tell a wait's kind are among this many innermost ones. */
#define MAX_TELLING_FRAMES 64

/* glibc's pthread_rwlock_t is waited on at the two words that stand at this offset. */
#define RWLOCK_WORDS 8

#define CODE_SEARCH_STEP 8

static bool is_code(const struct location *location)
{
	uint64_t address = 0;
	const struct index *index = location_index(location, &address);
	struct index_symbol symbol;

	return index && (location_rule(location)->kind != UNWIND_NONE ||
			 index_find_function(index, address, &symbol));
}

/* Some byte of the file's code: the pages at the ends of a mapping hold other segments too. */
static bool find_code(const struct trace *trace, struct location *code)
{
	const struct backing *backing = binding_backing(trace->futex_file);

	if (!backing)
		return false;
	*code = (struct location){ trace->futex_file, backing->entry.start + getpagesize() };
	if (code->frame < backing->entry.end)
		return true;
	for (code->frame = backing->entry.start + 1; code->frame < backing->entry.end;
	     code->frame += CODE_SEARCH_STEP)
		if (is_code(code))
			return true;
	return false;
}

/* The data symbol that covers the futex. Its start is given as an address in the process. */
static bool find_symbol(const struct trace *trace, struct index_symbol *symbol)
{
	uint64_t address = 0, bias;
	struct location code;
	const struct index *index =
		find_code(trace, &code) ? location_index(&code, &address) : NULL;

	if (!index)
		return false;
	bias = location_instruction(&code) - address;
	if (!index_find_data(index, trace->futex - bias, symbol))
		return false;
	symbol->start += bias;
	return true;
}

void lock_object_prepare(const struct symbolizer *symbolizer, const struct trace *trace)
{
	struct index_symbol symbol;

	if (find_symbol(trace, &symbol))
		demangler_want(symbolizer->demangler, symbol.name);
}

static uint64_t key_of(const struct trace *trace, uint64_t offset)
{
	return hash_mix(hash_word((uintptr_t)trace->sampled), trace->futex - offset);
}

int lock_objects_init(struct lock_objects *objects, const struct symbolizer *symbolizer,
		      const struct interval *interval)
{
	*objects = (struct lock_objects){ .symbolizer = symbolizer };
	array_for_each(entry, &interval->entries) {
		struct trace *trace = entry->trace;

		if (trace->condition_offset &&
		    table_put(&objects->conditions, key_of(trace, trace->condition_offset), trace))
			return -ENOMEM;
	}
	return 0;
}

void lock_objects_free(struct lock_objects *objects)
{
	table_free(&objects->conditions);
}

/*
 * Only a waiter's stack tells where its condition variable starts. A thread that signals or
 * destroys one can wait too, on other words of it, and then only because it has waiters.
 */
static uint64_t offset_in_condition(const struct lock_objects *objects, const struct trace *trace)
{
	if (trace->condition_offset)
		return trace->condition_offset;
	for (uint64_t offset = trace->futex % 8; offset < sizeof(pthread_cond_t); offset += 8)
		if (table_get(&objects->conditions, key_of(trace, offset)))
			return offset;
	return 0;
}

/* How far the futex is into its object. Only glibc's objects have several. */
static uint64_t offset_in_object(const struct lock_objects *objects, const struct profile *profile,
				 const struct trace *trace, const uint32_t *frames, size_t depth)
{
	const char *names[MAX_TELLING_FRAMES];
	uint64_t in_condition = offset_in_condition(objects, trace);
	bool in_pthread_rwlock = false;
	enum lock_kind kind;
	size_t count = 0;

	if (!(trace->flags & STACK_FUTEX_BITSET) && !in_condition)
		return 0;
	for (size_t i = 0; i < depth && count < ARRAY_SIZE(names); i++) {
		const struct frame *frame = profile_frame(profile, frames[i]);

		if (frame->kind == FRAME_KERNEL)
			continue;
		names[count] = profile_string(profile, frame->name);
		in_pthread_rwlock |= strstr(names[count++], "pthread_rwlock_") != NULL;
	}
	kind = lock_site_find(names, count).kind;
	if (kind == LOCK_RWLOCK && in_pthread_rwlock)
		return RWLOCK_WORDS + trace->futex % 8;
	return kind == LOCK_CONDITION || kind == LOCK_FUTEX ? in_condition : 0;
}

/*
 * glibc's sem_wait, pthread_join and some locks of a mutex leave no frame: they jump to a function
 * that has no name without debug symbols. That one is the outermost of the leaf's file.
 */
static enum lock_kind kind_by_jumper(const struct trace *trace)
{
	const struct index *library = NULL;
	struct index_symbol symbol;
	uint64_t outermost = 0;
	const char *jumper;

	for (size_t i = trace->kernel_depth; i < trace->frames.count; i++) {
		uint64_t address = 0;
		const struct index *index = location_index(&trace->frames.items[i], &address);

		if (!index || (library && index != library))
			break;
		library = index;
		outermost = address;
	}
	if (!library || index_find_function(library, outermost, &symbol))
		return LOCK_FUTEX;
	jumper = index_find_jumper(library, outermost);
	return jumper ? lock_site_find(&jumper, 1).kind : LOCK_FUTEX;
}

const char *lock_object_hidden_kind(const struct trace *trace)
{
	enum lock_kind kind = trace->futex ? kind_by_jumper(trace) : LOCK_FUTEX;

	if (trace->flags & STACK_INTERPRETER_LOCK)
		kind = trace->runtime_kind == RUNTIME_JAVA ? LOCK_MONITOR : LOCK_GIL;
	return kind == LOCK_FUTEX ? "" : lock_kind_name(kind);
}

/* The frame of a lock that is a runtime's own. Returns false if the wait is for no such lock. */
static bool name_runtime_lock(struct profile *profile, const struct trace *trace,
			      const uint32_t *frames, size_t depth, uint32_t *id)
{
	const char *names[MAX_TELLING_FRAMES], *class;
	char name[128] = PROFILE_GIL;
	size_t count = 0;
	int size = 0;

	for (size_t i = 0; i < depth && count < ARRAY_SIZE(names); i++)
		if (profile_frame(profile, frames[i])->kind == FRAME_JAVA)
			names[count++] =
				profile_string(profile, profile_frame(profile, frames[i])->name);
	class = lock_site_find_class(names, count, &size);
	if (!(trace->flags & STACK_INTERPRETER_LOCK) && !class)
		return false;
	if (!(trace->flags & STACK_INTERPRETER_LOCK))
		(void)text_format(name, sizeof(name), PROFILE_LOCK_PREFIX "%.*s]", size, class);
	else if (trace->runtime_kind == RUNTIME_JAVA)
		(void)text_format(name, sizeof(name), PROFILE_MONITOR_PREFIX "0x%" PRIx64 "]",
				  trace->futex);
	*id = profile_add_marker(profile, name);
	return true;
}

uint32_t lock_objects_add_frame(const struct lock_objects *objects, struct profile *profile,
				const struct trace *trace, const uint32_t *frames, size_t depth)
{
	struct index_symbol found;
	const struct index_symbol *symbol = find_symbol(trace, &found) ? &found : NULL;
	enum lock_kind kind = kind_by_jumper(trace);
	const char *kind_name = kind == LOCK_FUTEX ? "" : lock_kind_name(kind);
	struct frame frame = { .kind = FRAME_MARKER };
	uint64_t object = trace->futex;
	struct buffer name = { 0 };
	uint32_t id;

	if (name_runtime_lock(profile, trace, frames, depth, &id))
		return id;
	if (kind == LOCK_FUTEX || kind == LOCK_CONDITION)
		object -= offset_in_object(objects, profile, trace, frames, depth);
	buffer_append_string(&name, PROFILE_LOCK_PREFIX);
	if (symbol)
		buffer_append_string(&name,
				     demangler_find(objects->symbolizer->demangler, symbol->name));
	else
		buffer_printf(&name, "0x%" PRIx64, object);
	if (symbol && object > symbol->start)
		buffer_printf(&name, "+%" PRIu64, object - symbol->start);
	buffer_append_byte(&name, ']');
	frame.name = profile_add_text(profile, name.error ? PROFILE_LOCK_PREFIX "?]" : name.data);
	frame.note = profile_add_text(profile, kind_name);
	buffer_free(&name);
	return profile_add_frame(profile, &frame);
}
