/* Sets of CPUs, and the kernel's way to write them: 0-3,8. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/records.h"

/* A zeroed one is empty. */
struct cpu_list {
	uint64_t words[MAX_CPUS / 64];
};

/* Replaces the list. Returns 0, or -EINVAL, as it does for a text that names no CPU. */
int cpu_list_parse(const char *text, struct cpu_list *list);

void cpu_list_add(struct cpu_list *list, int cpu);
bool cpu_list_has(const struct cpu_list *list, int cpu);
int cpu_list_count(const struct cpu_list *list);

struct cpu_list_text {
	char text[96]; /* ends in "..." if there is more */
};

struct cpu_list_text cpu_list_spell(const struct cpu_list *list);
