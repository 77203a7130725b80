#include "resolve/runtime/probe.h"

#include <errno.h>

#include "proc/proc_file.h"

/* The last of an executable's data. In one that only starts the interpreter, that is all of it. */
#define POINTER_SEARCH_WORDS 1024

/*
 * A library lies elsewhere in each process. But the executable calls it, through a pointer that is
 * at the same place in each.
 */
static void make_guess(const struct remote_file *file, const struct map_entry *code,
		       struct probe_reply *reply)
{
	uint64_t words[POINTER_SEARCH_WORDS], start = reply->data_end / 8 * 8 - sizeof(words);

	reply->guess = reply->finding.table;
	reply->has_guess = reply->data_end > file->start && reply->data_end <= file->end;
	if (reply->has_guess)
		return;
	remote_read(file->remote, words, sizeof(words), start);
	for (size_t i = 0; i < POINTER_SEARCH_WORDS && !reply->has_guess; i++) {
		reply->has_guess = words[i] >= code->start && words[i] < code->end;
		reply->guess.pointer = reply->data_end - (start + 8 * i);
		reply->guess.offset = reply->finding.root - words[i];
	}
}

void probe_files(struct remote *remote, const struct probe_request *request,
		 struct probe_reply *reply)
{
	struct remote_file file;

	for (size_t i = 0; i < request->count && !reply->found; i++) {
		bool is_open = remote_file_open(&file, remote, &request->files[i]);

		reply->found = is_open && runtime_recognize(&file, request->kinds, &reply->finding);
		if (!is_open || remote->error) {
			reply->found = false;
			reply->unreadable |= 1U << i;
		} else if (!reply->found) {
			reply->plain |= 1U << i;
		} else {
			reply->finding.table.offset = reply->finding.root - reply->data_end;
			reply->code = request->files[i].start;
			make_guess(&file, &request->files[i], reply);
		}
	}
}

int probe_run(const struct worker_message *message, struct worker_message *answer)
{
	const struct probe_request *request = message->data;
	struct remote remote = remote_of(request->tid);
	struct probe_reply *reply = answer->data;
	struct proc_stat before, after;

	if (proc_stat_read(request->tid, &before))
		return -ESRCH;
	reply->data_end = before.data_end;
	reply->layout = program_layout(before.stack_start, before.code_end, before.data_end);
	probe_files(&remote, request, reply);
	if (remote.error && remote.error != -EFAULT)
		return remote.error;
	if (proc_stat_read(request->tid, &after) ||
	    program_layout(after.stack_start, after.code_end, after.data_end) != reply->layout ||
	    (request->layout && request->layout != reply->layout))
		return -ESRCH;
	answer->size = sizeof(*reply);
	return 0;
}
