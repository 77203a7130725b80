#include "resolve/stack/runtime_stack.h"

#include <stdlib.h>

size_t runtime_record_size(const void *data, size_t size)
{
	const struct runtime_record *record = data;

	if (size < sizeof(*record) || record->type != RECORD_RUNTIME ||
	    size - sizeof(*record) < runtime_record_tail(record) ||
	    record->depth > MAX_RUNTIME_FRAMES || record->kind >= RUNTIME_KIND_COUNT)
		return 0;
	return sizeof(*record) + runtime_record_tail(record);
}

struct runtime_stack *runtime_stack_new(const struct runtime_record *record,
					struct function_set *functions)
{
	const struct runtime_frame *frames = (const void *)(record + 1);
	struct runtime_stack *stack =
		malloc(sizeof(*stack) + record->depth * sizeof(*stack->frames));

	if (!stack)
		return NULL;
	*stack = (struct runtime_stack){ record->kind,	     record->end % STACK_END_COUNT,
					 record->code_start, record->code_size,
					 record->guessed_sp, record->depth };
	for (size_t i = 0; i < stack->depth; i++) {
		struct runtime_place *place = &stack->frames[i];
		uint64_t id = frames[i].function;

		*place = (struct runtime_place){ function_set_find(functions, id),
						 frames[i].position, frames[i].anchor,
						 RUNTIME_NO_FAULT };
		if (!place->function)
			place->fault = id < RUNTIME_FAULT_COUNT ? id : RUNTIME_NO_ROOM;
	}
	return stack;
}

struct runtime_stack *runtime_stack_read(const char *records, size_t size,
					 struct function_set *functions)
{
	size_t taken;

	while ((taken = (function_record_size(records, size) + 7) / 8 * 8) && taken <= size) {
		function_set_add(functions, (const void *)records);
		records += taken;
		size -= taken;
	}
	return runtime_record_size(records, size) ?
		       runtime_stack_new((const void *)records, functions) :
		       NULL;
}

void runtime_stack_free(struct runtime_stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth; i++)
		runtime_function_drop(stack->frames[i].function);
	free(stack);
}
