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
	STAT_THREADS = 20,
	STAT_STACK_START = 28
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

	for (int number = STAT_STATE; field && (field = strchr(field, ' ')); number++) {
		field++;
		if (number == STAT_STATE) {
			stat->state = *field;
		} else if (number == STAT_PARENT) {
			stat->parent = (pid_t)strtol(field, NULL, 10);
		} else if (number == STAT_THREADS) {
			stat->threads = strtoul(field, NULL, 10);
		} else if (number == STAT_STACK_START) {
			stat->stack_start = strtoull(field, NULL, 10);
			return 0;
		}
	}
	return -EBADMSG;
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

pid_t proc_file_pid_of(pid_t tid)
{
	static const char label[] = "\nTgid:";
	struct buffer text = { 0 };
	int result = proc_file_read(tid, "status", MIB, &text);

	if (!result) {
		const char *line = strstr(text.data, label);

		result = line ? (pid_t)strtol(line + strlen(label), NULL, 10) : -EBADMSG;
	}
	buffer_free(&text);
	return result;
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
