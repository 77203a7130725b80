#include "profile/renaming.h"

#include <criterion/criterion.h>
#include <string.h>

#include "base/buffer.h"

struct row {
	const char *name;
	enum frame_kind kind;
	int offset; /* or -1 */
};

static void prepare(struct renamer *renamer, const struct profile *profile,
		    const struct frame *frame, enum address_kind kind)
{
	(void)renamer, (void)profile, (void)frame, (void)kind;
}

static void await(struct renamer *renamer)
{
	(void)renamer;
}

/* Puts a frame inside each, which is named for the kind of its address. */
static size_t name(struct renamer *renamer, struct profile *profile, const struct frame *frame,
		   enum address_kind kind, uint32_t ids[MAX_INLINE_DEPTH])
{
	static const char *const names[] = { "running", "return", "vague" };

	(void)renamer;
	ids[0] = profile_add_marker(profile, names[kind]);
	ids[1] = profile_add_frame(profile, frame);
	return 2;
}

static void assert_renamed(const char *expected, const struct row *rows)
{
	struct profile *from = profile_new(PROFILE_CPU), *into = profile_new(PROFILE_CPU);
	struct renamer renamer = { true, prepare, await, name };
	struct buffer names = { 0 };
	const uint32_t *stack;
	uint32_t ids[16];
	size_t depth = 0;

	for (; rows->name; rows++) {
		struct frame frame = { .address = 0x1000,
				       .name = profile_add_text(from, rows->name),
				       .path = profile_add_text(from, "/bin/a"),
				       .kind = rows->kind,
				       .offset = MAX(rows->offset, 0),
				       .flags = rows->offset < 0 ? 0 : FRAME_HAS_OFFSET };

		ids[depth++] = profile_add_frame(from, &frame);
	}
	profile_add_sample(
		from, &(struct sample){ .stack = profile_add_stack(from, ids, depth), .value = 3 });
	cr_assert_eq(renaming_merge(into, from, NULL, &renamer), 0);
	cr_assert_eq(profile_total(into), 3);
	stack = profile_stack(into, profile_samples(into, &depth)->stack, &depth);
	for (size_t i = 0; i < depth; i++)
		buffer_printf(&names, "%s%s", i ? " " : "",
			      profile_string(into, profile_frame(into, stack[i])->name));
	cr_assert_str_eq(names.data, expected);
	buffer_free(&names);
	profile_free(from);
	profile_free(into);
}

#define RENAMED(expected, ...) assert_renamed(expected, (struct row[]){ __VA_ARGS__, { 0 } })
#define NATIVE(name, offset) ((struct row){ name, FRAME_NATIVE, offset })

Test(renaming, a_frame_below_a_signal_handler_was_interrupted)
{
	RENAMED("running handler running sigreturn running work return main", NATIVE("handler", 9),
		NATIVE("sigreturn", 1), NATIVE("work", 0), NATIVE("main", 9));
	RENAMED("running __restore_rt running work return main", NATIVE("__restore_rt", 7),
		NATIVE("work", 9), NATIVE("main", 9));
}

Test(renaming, a_system_call_returns_and_an_interrupt_does_not)
{
	RENAMED("entry_SYSCALL_64 return read", { "entry_SYSCALL_64", FRAME_KERNEL, 9 },
		NATIVE("read", 9));
	RENAMED("asm_exc_page_fault running copy", { "asm_exc_page_fault", FRAME_KERNEL, 9 },
		NATIVE("copy", 9));
}

Test(renaming, a_waiter_starts_a_stack_of_its_own)
{
	RENAMED("running unlock [woken by a] running spin", NATIVE("unlock", 9),
		{ "[woken by a]", FRAME_MARKER, -1 }, NATIVE("spin", 9));
}

Test(renaming, python_stands_inside_its_loop_and_java_is_called)
{
	RENAMED("running f g loop return main", { "f", FRAME_PYTHON, -1 },
		{ "g", FRAME_PYTHON, -1 }, NATIVE("loop", 9), NATIVE("main", 9));
	RENAMED("f return call_helper", { "f", FRAME_JAVA, -1 }, NATIVE("call_helper", 9));
}

Test(renaming, without_offsets_an_address_is_vague)
{
	RENAMED("vague work vague main", NATIVE("work", -1), NATIVE("main", -1));
}
