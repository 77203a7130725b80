/* The source of labels: here alone a live sample gets their values, before any profile has it. */
#pragma once

#include "profile/profile.h"
#include "resolve/stack/sampled_process.h"

struct sample_labels;

/*
 * For a lost sample, all of `task` but the pid and the comm is 0, and `sampled` may be NULL.
 * Returns one block to free(), or NULL if memory ran out.
 */
struct sample_labels *sample_labels_new(const struct task_facts *task,
					const struct sampled_process *sampled);

/* "" for none. */
const char *sample_labels_text(const struct sample_labels *labels, enum label label);

/* Returns the id of the set in the profile. `later` has the texts that have come since, or NULL. */
uint32_t sample_labels_add(const struct sample_labels *labels, const char *const later[LABEL_COUNT],
			   struct profile *profile);
