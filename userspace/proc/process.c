#include "proc/process.h"

#include <stdlib.h>

struct process *process_new(pid_t pid, uint64_t time)
{
	struct process *process = calloc(1, sizeof(*process));

	if (process)
		*process = (struct process){
			.references = 1, .pid = pid, .tid = pid, .created_at = time
		};
	return process;
}

struct process *process_hold(struct process *process)
{
	process->references++;
	return process;
}

void process_drop(struct process *process)
{
	if (!process || --process->references)
		return;
	address_space_drop(process->space);
	free(process->name);
	free(process);
}

void process_note_silence(struct process *process)
{
	process->is_silent = true;
}

void process_retire_generation(struct process *process, uint32_t generation, bool is_late)
{
	process->retired_generation = generation;
	if (is_late)
		process->doubtful_generation = generation;
}
