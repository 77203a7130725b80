/* The settings and the maps. User space gives each map of max_entries 1 its real size. */
#pragma once

#include "vmlinux/vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/records.h"

/* Keeps the compiler from checking one copy of a value and using another. */
#define OPAQUE(variable) asm volatile("" : "+r"(variable))

const volatile struct bpf_settings settings = { .period = 1 };
const volatile char target_unit[CGROUP_NAME_SIZE] = { 0 };
const volatile __u64 target_cpus[MAX_CPUS / 64] = { 0 };

volatile struct bpf_shared shared = { 0 };

#define MAP(name, map_type, key_type, value_type, entries, flags) \
	struct {                                                  \
		__uint(type, map_type);                           \
		__uint(key_size, sizeof(key_type));               \
		__uint(value_size, sizeof(value_type));           \
		__uint(max_entries, entries);                     \
		__uint(map_flags, flags);                         \
	} name SEC(".maps")

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

/* Its one entry is the count map in use: a hash from a stack's key to its struct count. */
MAP(active_counts, BPF_MAP_TYPE_ARRAY_OF_MAPS, __u32, __u32, 1, 0);

MAP(losses, BPF_MAP_TYPE_HASH, struct loss_key, __u64, 1024, 0);

/* By pid: the latest start time that the target can have. A later one means a reused pid. */
MAP(members, BPF_MAP_TYPE_HASH, __u32, __u64, 1, 0);

/* Only user space adds to these two, so they take memory as they fill. */
MAP(processes, BPF_MAP_TYPE_HASH, __u32, struct process_code, 1, BPF_F_NO_PREALLOC);
MAP(chunks, BPF_MAP_TYPE_HASH, __u64, struct chunk, 1, BPF_F_NO_PREALLOC);

MAP(rules, BPF_MAP_TYPE_ARRAY, __u32, struct unwind_rule, 1, 0);

static __always_inline void *map_first(void *map)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(map, &zero);
}

static __always_inline bool ring_is_filled(__u64 eighths)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >
	       bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 8 * eighths;
}
