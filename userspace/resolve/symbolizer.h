/* Turns locations into the frames of a profile, from every source of names. */
#pragma once

#include "profile/profile.h"
#include "resolve/quality.h"
#include "resolve/stack/trace.h"
#include "resolve/symbols/demangler.h"
#include "resolve/symbols/kernel_symbols.h"

/* The most frames that one address gives, with --lines. */
#define MAX_INLINE_DEPTH 64

struct symbolizer {
	struct kernel_symbols *kernel;
	struct perf_map_set *perf_maps;
	struct demangler *demangler;
};

/* Innermost first. */
struct named_frames {
	uint32_t ids[MAX_INLINE_DEPTH];
	uint32_t count;
	enum unnamed_cause cause;
	bool from_perf_map;
};

/* Starts what it takes to name a user frame. Returns whether that includes the perf map. */
bool symbolizer_prepare_user(const struct symbolizer *symbolizer, const struct location *location);

void symbolizer_name_user(const struct symbolizer *symbolizer, struct profile *profile,
			  const struct sampled_process *sampled, const struct location *location,
			  struct named_frames *frames);

/* `is_call`: the address is a return address. */
void symbolizer_name_kernel(const struct symbolizer *symbolizer, struct profile *profile,
			    uint64_t address, bool is_call, uint64_t time,
			    struct named_frames *frames);

uint32_t symbolizer_add_marker(struct profile *profile, const char *name);
