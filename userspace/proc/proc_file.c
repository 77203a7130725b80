#include "proc/proc_file.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* Field numbers of proc(5). */
enum {
	STAT_STATE = 3,
	STAT_START = 22,
	STAT_CODE_END = 27,
	STAT_STACK_START = 28,
	STAT_DATA_END = 46,
	STAT_ARGUMENTS_START = 48,
	STAT_ARGUMENTS_END = 49,
	STAT_ENVIRONMENT_END = 51,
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
	uint64_t numbers[STAT_ENVIRONMENT_END + 1];
	char state = 0;

	for (int number = STAT_STATE; number <= STAT_ENVIRONMENT_END; number++) {
		field = field ? strchr(field, ' ') : NULL;
		if (!field)
			return -EBADMSG;
		field++;
		if (number == STAT_STATE)
			state = *field;
		numbers[number] = strtoull(field, NULL, 10);
	}
	*stat = (struct proc_stat){ .state = state,
				    .start_ticks = numbers[STAT_START],
				    .stack_start = numbers[STAT_STACK_START],
				    .code_end = numbers[STAT_CODE_END],
				    .data_end = numbers[STAT_DATA_END],
				    .arguments_start = numbers[STAT_ARGUMENTS_START],
				    .arguments_end = numbers[STAT_ARGUMENTS_END],
				    .environment_end = numbers[STAT_ENVIRONMENT_END] };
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

uint64_t proc_stat_age(const struct proc_stat *stat)
{
	uint64_t start = stat->start_ticks * (SECOND / sysconf(_SC_CLK_TCK)), now;
	struct timespec since_boot = { 0 };

	(void)clock_gettime(CLOCK_BOOTTIME, &since_boot);
	now = since_boot.tv_sec * SECOND + since_boot.tv_nsec;
	return now - MIN(start, now);
}

/* The kernel escapes a newline in the comm, so a label after one is the kernel's. */
static const char *status_field(const char *text, const char *label)
{
	const char *line = strstr(text, label);

	return line ? line + strlen(label) : "";
}

/* The number in a column of a line, counted from 0, or the last if there are fewer. 0 if none. */
static uint64_t status_number(const char *text, const char *label, unsigned int column)
{
	const char *rest = status_field(text, label);
	uint64_t number = 0;

	for (unsigned int i = 0; i <= column && *rest == '\t'; i++) {
		number = strtoull(rest, NULL, 10);
		rest += 1 + strcspn(rest + 1, "\t\n");
	}
	return number;
}

void proc_status_parse(const char *text, struct proc_status *status)
{
	*status = (struct proc_status){
		.state = *status_field(text, "\nState:\t"),
		.pid = (pid_t)status_number(text, "\nTgid:", 0),
		.parent = (pid_t)status_number(text, "\nPPid:", 0),
		.inner_pid = (pid_t)status_number(text, "\nNStgid:", UINT_MAX),
		.effective_uid = (uid_t)status_number(text, "\nUid:", 1),
		.switches = status_number(text, "\nvoluntary_ctxt_switches:", 0) +
			    status_number(text, "\nnonvoluntary_ctxt_switches:", 0),
	};
	/* A kernel without PID namespaces has no such line. */
	if (!status->inner_pid)
		status->inner_pid = status->pid;
}

int proc_status_read(pid_t tid, struct proc_status *status)
{
	struct buffer text = { 0 };
	int err = proc_file_read(tid, "status", MIB, &text);

	if (!err)
		proc_status_parse(text.data, status);
	buffer_free(&text);
	return err;
}

pid_t proc_file_pid_of(pid_t tid)
{
	struct proc_status status;
	int err = proc_status_read(tid, &status);

	return err ? err : status.pid;
}

int proc_file_each_pid(int (*visit)(void *context, pid_t pid), void *context)
{
	DIR *folder = opendir("/proc");
	int result = 0;

	if (!folder)
		return -errno;
	for (const struct dirent *entry; !result && (entry = readdir(folder));)
		if (isdigit((unsigned char)entry->d_name[0]))
			result = visit(context, (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(folder);
	return result;
}
