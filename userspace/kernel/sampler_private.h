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
};
