/* Each frame that a walk gives has a function that was sent, or a fault. Each can be spelled. */
#pragma once

#include <stdlib.h>

#include "base/text.h"
#include "memory_fuzz.h"
#include "resolve/runtime/remote_walk.h"
#include "resolve/runtime/runtime.h"
#include "resolve/stack/runtime_stack.h"

static void check_frame(const struct runtime_interpreter *interpreter,
			const struct runtime_place *frame, const char *mapped)
{
	struct buffer name = { 0 };
	uint32_t character;

	if (!frame->function == (frame->fault == RUNTIME_NO_FAULT))
		abort();
	if (!frame->function)
		return;
	interpreter->spell(frame->function, &(struct runtime_context){ "/srv", mapped }, &name);
	/* Python's names are converted to UTF-8. The others may be bytes, which each output mends.
	 */
	for (size_t at = 0, size; interpreter->kind == RUNTIME_PYTHON && at < name.size;
	     at += size) {
		size = text_decode(name.data + at, name.size - at, &character);
		if (!size || !character)
			abort();
	}
	(void)interpreter->find_line(frame->function, frame->position);
	buffer_free(&name);
}

/* `mapped` is what a perf map says about each frame, or NULL. */
static void check_walk(struct image *image, const struct remote_thread *thread, const char *mapped)
{
	struct function_set functions = { 0 };
	struct buffer records = { 0 };
	struct runtime_stack *stack;

	remote_walk(&image->remote, thread, &records);
	stack = runtime_stack_read(records.data, records.size, &functions);
	if (!stack)
		abort();
	for (size_t i = 0; i < stack->depth; i++)
		check_frame(runtime_of_kind(stack->kind)->interpreter, &stack->frames[i], mapped);
	runtime_stack_free(stack);
	function_set_free(&functions);
	buffer_free(&records);
}
