/* What kernel_symbols has its workers do. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "base/worker/worker.h"

struct kernel_table_request {
	uint64_t known_key; /* of the table that the caller has, or 0 */
	char cache_dir[PATH_MAX]; /* or "" */
};

struct kernel_table_reply {
	uint64_t key; /* of the running kernel and its modules */
	uint64_t time; /* when they had been listed; their table can take seconds longer */
};

/*
 * Replies with a kernel_table_reply, and with a descriptor of the table (kallsyms.h) unless the key
 * is the known one. -EACCES: addresses are hidden.
 */
int kernel_symbols_job_table(const struct worker_message *request, struct worker_message *reply);

/*
 * Lists the functions of the BPF programs that are loaded. The request is a bool: whether to read
 * their names too, which takes all of kallsyms. Replies with a descriptor of records: the start
 * in 8 bytes, the size in 4, and a string.
 */
int kernel_symbols_job_programs(const struct worker_message *request, struct worker_message *reply);
