#include "resolve/runtime/cpython.h"

#include "base/text.h"

/*
 * The only JIT code that calls the interpreter's loop is its trampolines. Those of later versions
 * make a frame for the frame pointer, and need no help.
 */
static void guess_code(const char *callee, struct unwind_state *state)
{
	if (text_starts_with(callee, CPYTHON_LOOP) &&
	    state->regs[UNWIND_REG_FP] != state->regs[UNWIND_REG_SP])
		state->code = CPYTHON_TRAMPOLINE_RETURN;
}

static const struct runtime_interpreter interpreter = {
	.kind = RUNTIME_PYTHON,
	.frames = FRAMES_IN_LIST,
	.file_prefix = "python",
	.commands = "@(python*|uwsgi*|*sh|env)",
	.loop = CPYTHON_LOOP,
	.old_loop = CPYTHON_OLD_LOOP,
	.map_prefix = "py::",
	.versions = "3.9 to 3.15",
	.recognize = cpython_recognize,
	.spell = cpython_spell,
	.append_source = cpython_append_source,
	.find_line = cpython_find_line,
};

const struct runtime cpython_runtime = {
	.name = "Python",
	.files = { "python", "python[23]", "python[23].[0-9]*", "libpython[23]*.so*" },
	.map_advice = "start it with -X perf (Python 3.12 or later)",
	.guess_code = guess_code,
	.interpreter = &interpreter,
};
