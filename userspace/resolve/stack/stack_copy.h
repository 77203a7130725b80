/* Pages of a user stack, and the unwinder run on them in user space. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "bpf/records.h"

struct stack_page {
	uint64_t address, references;
	uint64_t words[SNAPSHOT_PAGE_SIZE / 8];
};

/* A zeroed one is empty. */
struct stack_copy {
	ARRAY(struct stack_page *) pages;
};

/* Returns 0 or -ENOMEM. */
int stack_copy_add(struct stack_copy *copy, uint64_t address, const void *data);

/* Gives up each page that the other has too, for a share in that. Both return the pages freed. */
size_t stack_copy_share(struct stack_copy *copy, const struct stack_copy *other);
size_t stack_copy_free(struct stack_copy *copy);

/* The step function of bpf/unwind_step.h. */
enum stack_end stack_copy_step(const struct stack_copy *copy, struct unwind_state *state,
			       const struct unwind_rule *rule);

/* The search of bpf/condition.h. */
uint32_t stack_copy_find_condition(const struct stack_copy *copy, uint64_t sp, uint64_t futex);
