/* Copies what a process was started with, since it may be gone when user space looks. */
#pragma once

#include "bpf/scratch.h"

#define NAMED_PROCESSES 1024

/* Hashes of processes whose command has been sent. One that is pushed out sends it again. */
MAP(named, BPF_MAP_TYPE_ARRAY, __u32, __u64, NAMED_PROCESSES, 0);

/* Appends the current task's, once for each process. User space reads what this can't. */
__noinline int command_append(struct scratch *scratch)
{
	struct mm_struct *mm = ((struct task_struct *)bpf_get_current_task_btf())->mm;
	__u64 key, *known, used, size;
	struct stack_record *record;
	struct command_line *command;
	__u32 index;
	int path_size;

	if (!scratch)
		return 0;
	record = &scratch->record;
	key = hash_add(hash_add(record->task.pid, record->task.start_time), record->task.exec_id);
	index = key % NAMED_PROCESSES;
	known = bpf_map_lookup_elem(&named, &index);
	used = stack_record_tail(record);
	size = mm->arg_end - mm->arg_start;
	OPAQUE(used);
	OPAQUE(size);
	if (!known || *known == key || used > MAX_TAIL - MAX_COMMAND)
		return 0;
	if (size > MAX_COMMAND - sizeof(*command))
		size = MAX_COMMAND - sizeof(*command);
	command = (void *)scratch->tail + used;
	bpf_probe_read_kernel_str(command->file, sizeof(command->file),
				  BPF_CORE_READ(mm, exe_file, f_path.dentry, d_name.name));
	path_size =
		bpf_probe_read_user_str(command->path, sizeof(command->path), (void *)mm->env_end);
	if (path_size <= 0 || bpf_probe_read_user(command->arguments, size, (void *)mm->arg_start))
		return 0;
	if (!command_path_is_sound(mm->env_end + path_size))
		command->path[0] = '\0';
	record->command_size = sizeof(*command) + size;
	*known = key;
	return 0;
}
