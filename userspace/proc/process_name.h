/* Gives a process its name, once: it keeps that whatever it does to its arguments later. */
#pragma once

#include "proc/process_table.h"

/* From the command that a stack's record carries, if it has one. */
void process_name_take(const struct process_table *table, struct process *process,
		       const struct stack_record *record);

/* Has a worker read the command, if BPF's copy was missing or too short. */
void process_name_complete(struct process_table *table, struct process *process, pid_t tid,
			   uint64_t layout);
