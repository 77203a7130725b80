/*
 * For each struct that a BPF program reads, libbpf searches all of the kernel's 100,000 types,
 * which would be a third of cprof's start-up. This gives it the few that matter.
 */
#pragma once

#include <bpf/btf.h>

/*
 * A file in memory with BTF of the kernel's structs that have their names in `program`, with all
 * that is embedded in them. Returns its descriptor or a negative errno.
 */
int kernel_types_select(const struct btf *program);
