/* What the files of the sampler share. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "kernel/sampler.h"

#include "cprof.skel.h"

struct sampler {
	struct cprof_bpf *bpf;
	struct ring ring;
	int counts[2]; /* by side */
	uint32_t max_stacks;

	/* The kernel's types that the programs need, and the options that give them to libbpf. */
	int types;
	char types_path[32];
	struct bpf_object_open_opts options;

	struct bpf_program *timer, *switches; /* the one that is loaded, and NULL */
	int jit_program, jit_sites;
	unsigned int walked_kinds, needed_kinds; /* a bit for each runtime */
	uint64_t next_jit_load;
};

/* Loads the build for the runtimes that have their bit in `kinds`. That takes up to 0.1 s. */
int sampler_load_build(struct sampler *sampler, unsigned int kinds);

/* Unless the walk is loaded, or that has failed lately. Logs its failure. */
void sampler_need_walk(struct sampler *sampler, enum runtime_kind kind);
