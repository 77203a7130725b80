/* The functions of interpreters, as walks have copied them out of their processes. */
#pragma once

#include "base/table.h"
#include "bpf/runtime/records.h"

/* A zeroed one is empty. */
struct function_set {
	struct table functions; /* by id */
	struct table bytes_by_pid;
	size_t bytes;
	uint64_t drain;
};

struct runtime_function {
	unsigned int references;
	struct function_set *set;
	uint64_t drain; /* the last one before which it was sent */
	size_t bytes;
	struct function_facts facts;
	const char *texts[FUNCTION_TEXTS];
	const uint8_t *lines;
};

/* The size of the record with its lines, or 0 if it is cut short or makes no sense. */
size_t function_record_size(const void *data, size_t size);

/* The part of a path below a process's working folder, or else all of it. */
const char *runtime_path_below(const char *path, const char *folder);

/* Takes a record that has a size. It keeps none beyond the memory that its process may take. */
void function_set_add(struct function_set *set, const struct function_record *record);

/* A reference, or NULL. */
struct runtime_function *function_set_find(struct function_set *set, uint64_t id);

/* Lets go of those that no frame which is yet to come can refer to. */
void function_set_end_drain(struct function_set *set);

/* Drop every function first. */
void function_set_free(struct function_set *set);

void runtime_function_drop(struct runtime_function *function);
