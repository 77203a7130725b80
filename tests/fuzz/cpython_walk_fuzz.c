/*
 * The input is a struct cpython_layout, and also the memory that is walked with it. Each frame that
 * comes out has a function that was sent, or a fault, and each function can be spelled.
 */
#include <stdlib.h>

#include "base/text.h"
#include "memory_fuzz.h"
#include "resolve/runtime/cpython.h"
#include "resolve/runtime/remote_walk.h"
#include "resolve/stack/runtime_stack.h"

#define ROOT 128
#define THREAD_POINTER 0x7000

static void check_frame(const struct runtime_place *frame)
{
	struct buffer name = { 0 };
	uint32_t character;

	if (!frame->function == (frame->fault == RUNTIME_NO_FAULT))
		abort();
	if (!frame->function)
		return;
	cpython_spell(frame->function, "/srv", &name);
	for (size_t at = 0, size; at < name.size; at += size) {
		size = text_decode(name.data + at, name.size - at, &character);
		if (!size || !character)
			abort();
	}
	(void)cpython_find_line(frame->function, frame->position);
	buffer_free(&name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct remote_thread thread = {
		.table.offset = ROOT, .thread_pointer = THREAD_POINTER, .futex = ROOT, .lines = true
	};
	struct image image = image_of(data, size);
	struct function_set functions = { 0 };
	struct buffer records = { 0 };
	struct runtime_stack *stack;

	remote_read(&image.remote, &thread.table.python, sizeof(thread.table.python), 0);
	remote_walk(&image.remote, &thread, &records);
	stack = runtime_stack_read(records.data, records.size, &functions);
	if (!stack)
		abort();
	for (size_t i = 0; i < stack->depth; i++)
		check_frame(&stack->frames[i]);
	runtime_stack_free(stack);
	function_set_free(&functions);
	buffer_free(&records);
	return 0;
}
