#include "resolve/stack/blocked_stack.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "proc/proc_file.h"

#define TIMEOUT (2 * SECOND)

struct request {
	pid_t tid;
	uint64_t switches;
	struct snapshot_plan plan;
};

static int copy_pages(pid_t tid, uint64_t start, uint64_t end, int out)
{
	struct stack_page page = { 0 };
	int err = 0;

	for (page.address = start; !err && page.address < end; page.address += SNAPSHOT_PAGE_SIZE) {
		struct iovec here = { page.words, sizeof(page.words) };
		struct iovec there = { (void *)(uintptr_t)page.address, sizeof(page.words) };

		if (process_vm_readv(tid, &here, 1, &there, 1, 0) == sizeof(page.words))
			err = file_write_all(out, &page, sizeof(page));
		else if (errno != EFAULT)
			err = -errno;
	}
	return err;
}

int blocked_stack_check(pid_t tid, uint64_t switches)
{
	struct proc_status status;
	int err = proc_status_read(tid, &status);

	return !err && (status.switches != switches || status.state == 'R') ? -ESTALE : err;
}

static int copy_stack(const struct worker_message *message, struct worker_message *reply)
{
	const struct request *request = message->data;
	const struct snapshot_plan *plan = &request->plan;
	int out = memfd_create("cprof-stack", MFD_CLOEXEC), err;

	if (out < 0)
		return -errno;
	reply->fds[reply->fd_count++] = out;
	err = copy_pages(request->tid, plan->near, plan->near_end, out);
	if (!err)
		err = copy_pages(request->tid, plan->far, plan->far_end, out);
	return err ? err : blocked_stack_check(request->tid, request->switches);
}

int blocked_stack_request(struct worker_pool *pool, pid_t tid, const struct stack_resume *resume,
			  void (*done)(void *context, int status, struct worker_message *reply),
			  void *context)
{
	struct worker_job job = { copy_stack, done, context, TIMEOUT, false };
	struct request request = { .tid = tid, .switches = resume->switches };

	snapshot_plan_make(&request.plan, resume->state.regs[UNWIND_REG_SP], resume->top);
	return worker_submit(pool, &job,
			     &(struct worker_message){ .data = &request, .size = sizeof(request) });
}

int blocked_stack_take(const struct worker_message *reply, struct stack_copy *copy)
{
	int err = reply->fd_count ? 0 : -EBADMSG;
	struct stack_page page;

	for (off_t at = 0; !err && pread(reply->fds[0], &page, sizeof(page), at) == sizeof(page);
	     at += sizeof(page))
		err = stack_copy_add(copy, page.address, page.words);
	return err;
}
