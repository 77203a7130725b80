#include "bpf/runtime/cpython.h"

#include "base/text.h"
#include "bpf/records.h"
#include "resolve/runtime/runtime.h"

/*
 * The only JIT code that calls the interpreter's loop is its trampolines. Those of later versions
 * make a frame for the frame pointer, and need no help.
 */
static void guess_code(const char *callee, struct unwind_state *state)
{
	if (text_starts_with(callee, "_PyEval_EvalFrameDefault") &&
	    state->regs[UNWIND_REG_FP] != state->regs[UNWIND_REG_SP])
		state->code = CPYTHON_TRAMPOLINE_RETURN;
}

const struct runtime cpython_runtime = {
	.name = "Python",
	.files = { "python", "python[23]", "python[23].[0-9]*", "libpython[23]*.so*" },
	.map_advice = "start it with -X perf (Python 3.12 or later)",
	.guess_code = guess_code,
};
