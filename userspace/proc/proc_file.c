#include "proc/proc_file.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

/* Field numbers of proc(5). */
enum {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_START = 22,
	STAT_CODE_END = 27,
	STAT_STACK_START = 28,
	STAT_DATA_END = 46,
};

int proc_file_read(pid_t tid, const char *name, size_t limit, struct buffer *text)
{
	char path[64];
	int err = text_format(path, sizeof(path), "/proc/%d/%s", tid, name);

	return err ? err : file_read(path, limit, text);
}

int proc_stat_parse(const char *text, struct proc_stat *stat)
{
	/* The comm may hold anything, so its end is the last parenthesis. */
	const char *field = strrchr(text, ')');
	uint64_t numbers[STAT_DATA_END + 1];
	char state = 0;

	for (int number = STAT_STATE; number <= STAT_DATA_END; number++) {
		field = field ? strchr(field, ' ') : NULL;
		if (!field)
			return -EBADMSG;
		field++;
		if (number == STAT_STATE)
			state = *field;
		numbers[number] = strtoull(field, NULL, 10);
	}
	*stat = (struct proc_stat){ .state = state,
				    .parent = (pid_t)numbers[STAT_PARENT],
				    .start_ticks = numbers[STAT_START],
				    .stack_start = numbers[STAT_STACK_START],
				    .code_end = numbers[STAT_CODE_END],
				    .data_end = numbers[STAT_DATA_END] };
	return 0;
}

int proc_stat_read(pid_t tid, struct proc_stat *stat)
{
	struct buffer text = { 0 };
	int err = proc_file_read(tid, "stat", 4 * KIB, &text);

	if (!err)
		err = proc_stat_parse(text.data, stat);
	buffer_free(&text);
	return err;
}

/* The kernel escapes a newline in the comm, so a label after one is the kernel's. */
static const char *status_field(const char *text, const char *label)
{
	const char *line = strstr(text, label);

	return line ? line + strlen(label) : "";
}

int proc_status_read(pid_t tid, struct proc_status *status)
{
	struct buffer text = { 0 };
	int err = proc_file_read(tid, "status", MIB, &text);

	if (!err) {
		status->state = *status_field(text.data, "\nState:\t");
		status->pid = (pid_t)strtol(status_field(text.data, "\nTgid:"), NULL, 10);
		status->switches =
			strtoull(status_field(text.data, "\nvoluntary_ctxt_switches:"), NULL, 10) +
			strtoull(status_field(text.data, "\nnonvoluntary_ctxt_switches:"), NULL,
				 10);
	}
	buffer_free(&text);
	return err;
}

pid_t proc_file_pid_of(pid_t tid)
{
	struct proc_status status;
	int err = proc_status_read(tid, &status);

	return err ? err : status.pid;
}

static int each_id(const char *path, int (*visit)(void *context, pid_t id), void *context)
{
	DIR *folder = opendir(path);
	int result = 0;

	if (!folder)
		return -errno;
	for (const struct dirent *entry; !result && (entry = readdir(folder));)
		if (isdigit((unsigned char)entry->d_name[0]))
			result = visit(context, (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(folder);
	return result;
}

static int id_if_live(void *context __attribute__((unused)), pid_t tid)
{
	struct proc_stat stat = { 0 };

	return !proc_stat_read(tid, &stat) && stat.state != 'Z' ? tid : 0;
}

pid_t proc_file_live_thread(pid_t pid)
{
	char path[32];
	int result = text_format(path, sizeof(path), "/proc/%d/task", pid);

	if (!result)
		result = each_id(path, id_if_live, NULL);
	return result ? result : -ESRCH;
}

int proc_file_each_pid(int (*visit)(void *context, pid_t pid), void *context)
{
	return each_id("/proc", visit, context);
}
