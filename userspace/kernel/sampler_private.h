/* What the files of the sampler share. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "kernel/sampler.h"

#include "cprof.skel.h"

#define PYTHON_KIND (1U << RUNTIME_PYTHON)

/* Where a program takes stacks. Each hook has one in every build. */
enum hook {
	HOOK_TICK,
	HOOK_SWITCH,
	HOOK_WAKING,
	HOOK_COUNT,
};

struct sampler {
	struct cprof_bpf *bpf;
	struct ring ring;
	int counts[2]; /* by side */
	uint32_t max_stacks;

	/* The kernel's types that the programs need, and the options that give them to libbpf. */
	int types;
	char types_path[32];
	struct bpf_object_open_opts options;

	struct bpf_program *hooks[HOOK_COUNT]; /* NULL for those that are not loaded */
	int jit_programs[HOOK_COUNT], jit_sites;
	unsigned int walked_kinds, needed_kinds, refused_kinds; /* a bit for each runtime */
	uint64_t next_jit_load;
};

/* Loads the build for the runtimes that have their bit in `kinds`. That takes up to 0.1 s. */
int sampler_load_build(struct sampler *sampler, unsigned int kinds);

/* Unless the walk is loaded, or that has failed lately. Logs its failure. */
void sampler_need_walk(struct sampler *sampler, enum runtime_kind kind);
