/* Turns locations into the frames of a profile, from every source of names. */
#pragma once

#include "proc/pod_names.h"
#include "profile/profile.h"
#include "resolve/quality.h"
#include "resolve/runtime/interpreters.h"
#include "resolve/stack/trace.h"
#include "resolve/symbols/demangler.h"
#include "resolve/symbols/kernel_symbols.h"

struct symbolizer {
	struct kernel_symbols *kernel;
	struct demangler *demangler;
	struct interpreter_set *interpreters;
	struct pod_names *pods;
	unsigned int runtimes; /* as in struct resolver_config */
	bool lines;
};

/* What its name tells about a native frame. */
struct native_role {
	const struct runtime *loop_of; /* the runtime whose loop or run of frames it is, or NULL */
	bool is_mapped; /* it stands for a function of an interpreter, and a perf map names it */
	bool is_jit, is_stripped; /* it has no name, as it is in no file or its file has none */
	bool is_replaced; /* interleave() has put the frames of a runtime in its place */
};

/* Innermost first. A frame with FRAME_RUN gives none. */
struct named_frames {
	uint32_t ids[MAX_INLINE_DEPTH];
	uint32_t count;
	enum unnamed_cause cause;
	struct native_role role;
	uint64_t written_at; /* as in struct runtime_symbol; 0 if no runtime named it */
};

/* Starts what it takes to name the trace's kernel frames, as the kernel was at that time. */
void symbolizer_prepare_kernel(const struct symbolizer *symbolizer, const struct trace *trace,
			       uint64_t time);

/* Starts what it takes to name a user frame. Returns whether only a runtime may know it. */
bool symbolizer_prepare_user(const struct symbolizer *symbolizer, const struct location *location);

/* The runtime of the trace's process, if that has been found and can be walked. */
const struct runtime *symbolizer_find_walked(const struct symbolizer *symbolizer,
					     const struct trace *trace);

void symbolizer_name_user(const struct symbolizer *symbolizer, struct profile *profile,
			  const struct trace *trace, const struct location *location,
			  struct named_frames *frames);

/* `is_call`: the address is a return address. */
void symbolizer_name_kernel(const struct symbolizer *symbolizer, struct profile *profile,
			    uint64_t address, bool is_call, uint64_t time,
			    struct named_frames *frames);
