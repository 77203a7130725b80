#include "proc/process_name.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "proc/command_line.h"
#include "proc/proc_file.h"
#include "proc/process_table_private.h"

#define TIMEOUT (2 * SECOND)

/* More than exec takes with the usual limit on the stack. */
#define MAX_ARGUMENTS (4 * MIB)

struct request {
	pid_t tid;
	uint64_t layout;
};

static void set_name(struct process *process, const char *name, enum naming naming)
{
	char *copy = *name ? strdup(name) : NULL;

	if (copy) {
		free(process->name);
		process->name = copy;
	}
	process->naming = naming;
}

void process_name_take(const struct process_table *table, struct process *process,
		       const struct stack_record *record)
{
	const struct process *parent = process_table_find(table, (pid_t)record->task.parent);
	char name[PROGRAM_NAME_SIZE];
	enum command_reading reading;

	if (record->command_size < sizeof(struct command_line) || process->name)
		return;
	reading = command_line_name(stack_record_command(record), record->command_size, name);
	/* A worker that was forked, and has given itself a title, still runs its parent's script.
	 */
	if (reading == COMMAND_REWRITTEN && parent && parent->name &&
	    parent->layout == record->task.layout)
		set_name(process, parent->name, NAMING_DONE);
	else if (reading != COMMAND_NAMED && record->command_size == MAX_COMMAND)
		set_name(process, name, process->naming);
	else
		set_name(process, name, NAMING_DONE);
}

/* Returns how many bytes, which are fewer at the end of a mapping, or a negative errno. */
static ssize_t read_memory(pid_t tid, void *out, size_t size, uint64_t address)
{
	ssize_t result =
		process_vm_readv(tid, &(struct iovec){ out, size }, 1,
				 &(struct iovec){ (void *)(uintptr_t)address, size }, 1, 0);

	return result < 0 ? -errno : result;
}

static int read_name(const struct worker_message *message, struct worker_message *reply)
{
	const struct request *request = message->data;
	char link[32], file[PATH_MAX] = "";
	struct command_line *command;
	struct proc_stat stat;
	ssize_t size;

	if (text_format(link, sizeof(link), "/proc/%d/exe", request->tid) ||
	    readlink(link, file, sizeof(file) - 1) < 0 || proc_stat_read(request->tid, &stat) ||
	    program_layout(stat.stack_start, stat.code_end, stat.data_end) != request->layout)
		return -ESRCH;
	if (text_ends_with(file, " (deleted)"))
		file[strlen(file) - strlen(" (deleted)")] = '\0';
	size = (ssize_t)MIN(stat.arguments_end - stat.arguments_start, MAX_ARGUMENTS);
	command = calloc(1, sizeof(*command) + size);
	if (!command)
		return -ENOMEM;
	(void)text_format(command->file, sizeof(command->file), "%s", text_basename(file));
	read_memory(request->tid, command->path, sizeof(command->path) - 1, stat.environment_end);
	if (!command_path_is_sound(stat.environment_end + strlen(command->path) + 1))
		command->path[0] = '\0';
	size = read_memory(request->tid, command->arguments, size, stat.arguments_start);
	if (size >= 0) {
		command_line_name(command, sizeof(*command) + size, reply->data);
		reply->size = PROGRAM_NAME_SIZE;
	}
	free(command);
	return (int)MIN(size, 0);
}

static void take_name(void *context, int status, struct worker_message *reply)
{
	struct process *process = context;

	if (process->naming == NAMING_IN_PROGRESS)
		set_name(process, status ? "" : reply->data, NAMING_DONE);
	process_drop(process);
}

void process_name_complete(struct process_table *table, struct process *process, pid_t tid,
			   uint64_t layout)
{
	struct worker_job job = { read_name, take_name, process, TIMEOUT, false };
	struct request request = { tid, layout };

	if (process->naming == NAMING_NEEDED && !process->is_silent &&
	    !worker_submit(table->pool, &job,
			   &(struct worker_message){ .data = &request, .size = sizeof(request) }))
		process_hold(process)->naming = NAMING_IN_PROGRESS;
}
