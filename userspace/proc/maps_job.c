#include "proc/maps_job.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/worker/memory_file.h"
#include "bpf/records.h"
#include "proc/proc_file.h"

/* Each entry is followed by its path. */
static int pack(void *out, const struct map_entry *entry)
{
	buffer_append(out, entry, sizeof(*entry));
	buffer_append(out, entry->path, strlen(entry->path) + 1);
	return ((struct buffer *)out)->error;
}

static int read_through(pid_t tid, uint64_t layout, struct buffer *packed, struct maps_reply *reply)
{
	struct proc_stat stat;
	int err;

	buffer_free(packed);
	reply->start = clock_monotonic();
	err = proc_maps_read(tid, pack, packed);
	reply->end = clock_monotonic();
	if (!err)
		err = proc_stat_read(tid, &stat);
	if (err == -EPERM)
		return -EACCES;
	if (err)
		return err == -ENOENT ? -ESRCH : err;
	reply->layout = program_layout(stat.stack_start, stat.code_end, stat.data_end);
	return !packed->size || (layout && layout != reply->layout) ? -ESRCH : 0;
}

int maps_job_run(const struct worker_message *message, struct worker_message *reply)
{
	const struct maps_request *request = message->data;
	struct buffer packed = { 0 };
	int err = -ESRCH, fd;

	for (size_t i = 0; err && i < ARRAY_SIZE(request->tids); i++) {
		int result = request->tids[i] ? read_through(request->tids[i], request->layout,
							     &packed, reply->data) :
						-ESRCH;

		if (result != -ESRCH)
			err = result;
	}
	fd = err ? err : memory_file_of(packed.data, packed.size);
	buffer_free(&packed);
	if (fd < 0)
		return fd;
	reply->size = sizeof(struct maps_reply);
	reply->fds[reply->fd_count++] = fd;
	return 0;
}

int maps_job_visit(const struct worker_message *reply, map_entry_visitor *visit, void *context)
{
	struct memory_file packed;
	int result = memory_file_map(reply->fds[0], &packed);

	for (size_t at = 0; !result && at < packed.size;) {
		struct map_entry entry;

		memcpy(&entry, (const char *)packed.data + at, sizeof(entry));
		entry.path = (const char *)packed.data + at + sizeof(entry);
		entry.file_above = NULL;
		at += sizeof(entry) + strlen(entry.path) + 1;
		result = visit(context, &entry);
	}
	memory_file_unmap(&packed);
	return result;
}
