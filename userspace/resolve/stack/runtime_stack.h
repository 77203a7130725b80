/* The frames that an interpreter had for a thread, with their functions. */
#pragma once

#include "resolve/runtime/functions.h"

struct runtime_place {
	struct runtime_function *function; /* NULL if it has no name */
	uint32_t position, anchor; /* as in struct runtime_frame */
	enum runtime_fault fault;
};

static inline bool runtime_place_is_stub(const struct runtime_place *place)
{
	return place->function && place->function->facts.is_stub;
}

struct runtime_stack {
	enum runtime_kind kind;
	enum stack_end end; /* this and the next three are as in struct runtime_record */
	uint64_t code_start;
	uint32_t code_size, guessed_sp;
	size_t depth;
	struct runtime_place frames[]; /* leaf first */
};

/* The size of the record with all that follows it, or 0 if it is cut short or makes no sense. */
size_t runtime_record_size(const void *data, size_t size);

/* Takes a record that has a size. Returns NULL if memory ran out. */
struct runtime_stack *runtime_stack_new(const struct runtime_record *record,
					struct function_set *functions);

/* The same for what remote_walk() wrote, whose functions it adds. NULL if that is cut short. */
struct runtime_stack *runtime_stack_read(const char *records, size_t size,
					 struct function_set *functions);

/* Whether its frames lie in runs, and an address is in their code. */
static inline bool runtime_stack_holds(const struct runtime_stack *stack, uint64_t address)
{
	return stack && address - stack->code_start < stack->code_size;
}

void runtime_stack_free(struct runtime_stack *stack);
