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

	int jit_program, jit_sites;
	unsigned int jit_kinds; /* as in its settings */
	uint64_t next_jit_load;
};
