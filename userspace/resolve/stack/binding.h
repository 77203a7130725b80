/* Ties a backing, which is what one mmap call put in place, to the module of its file. */
#pragma once

#include "proc/process_table.h"
#include "resolve/module/module.h"

struct binding_set;
struct binding;

/* Returns NULL if memory ran out. */
struct binding_set *binding_set_new(struct module_set *modules, struct process_table *processes);

/* Stop the pool first. */
void binding_set_free(struct binding_set *set);

/* Lets go of the modules of backings that no process has mapped and no stack lies in any more. */
void binding_set_sweep(struct binding_set *set);

/* As address_space_find(), but a file that was written to since gets a new backing first. */
const struct mapping *binding_set_find_mapping(struct binding_set *set, struct process *process,
					       uint64_t address, uint64_t time);

/* Binds the first files of a program that has just started, before any stack needs them. */
void binding_set_open_program(struct binding_set *set, const struct process *process,
			      uint64_t time);

/*
 * Marks the backing as sampled, and starts to find its module through that process. Returns a
 * reference, or NULL if memory ran out.
 */
struct binding *binding_get(struct binding_set *set, struct backing *backing,
			    const struct process *process);

/* All of these take NULL too. */
struct binding *binding_hold(struct binding *binding);
void binding_drop(struct binding *binding);
const struct backing *binding_backing(const struct binding *binding);
struct module *binding_module(const struct binding *binding);

/* Whether nothing more is to be learnt by waiting. */
bool binding_is_settled(const struct binding *binding);

/* Whether its file was missed for a reason that may pass, so that a later sample may get it. */
bool binding_may_improve(const struct binding *binding);
