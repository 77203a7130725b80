#include "resolve/kernel_stack.h"

#include <string.h>

#include "base/text.h"

/* The tracepoint's own frames are among this many innermost ones. */
#define MAX_TRACEPOINT_FRAMES 6

/* "" for none. */
static const char *name_at(const struct symbolizer *symbolizer, const struct trace *trace,
			   uint64_t time, size_t depth)
{
	struct kernel_symbol symbol;

	return kernel_symbols_find(symbolizer->kernel, trace->frames.items[depth].frame - 1, time,
				   &symbol) ?
		       symbol.name :
		       "";
}

size_t kernel_stack_tracepoint_depth(const struct symbolizer *symbolizer, const struct trace *trace,
				     uint64_t time)
{
	size_t depth =
		trace->flags & (STACK_FROM_SCHEDULER | STACK_WAKER) ? trace->kernel_depth : 0;

	for (depth = MIN(depth, MAX_TRACEPOINT_FRAMES); depth; depth--) {
		const char *name = name_at(symbolizer, trace, time, depth - 1);

		if (strstr(name, "bpf_trace_") || text_starts_with(name, "__traceiter_"))
			break;
	}
	return depth;
}

static bool is_interrupt_entry(const char *name)
{
	static const char *const prefixes[] = { "sysvec_",
						"asm_sysvec_",
						"fred_sysvec_",
						"common_interrupt",
						"asm_common_interrupt",
						"el0_interrupt",
						"el1_interrupt",
						"el1h_64_irq",
						"el0t_64_irq",
						"xen_pv_evtchn_do_upcall" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(name, prefixes[i]))
			return true;
	return false;
}

bool kernel_stack_interrupt_depth(const struct symbolizer *symbolizer, const struct trace *trace,
				  uint64_t time, size_t *depth)
{
	bool has_names = false;

	for (*depth = 0; *depth < trace->kernel_depth;) {
		const char *name = name_at(symbolizer, trace, time, (*depth)++);

		if (is_interrupt_entry(name))
			return true;
		/* cprof learns the names of BPF programs in another way. */
		has_names |= *name && !text_starts_with(name, "bpf_prog_");
	}
	*depth = 0;
	return has_names;
}
