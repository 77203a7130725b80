#include "binary/elf/indexer.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/worker/sandbox.h"
#include "binary/elf/elf_file.h"
#include "binary/index/index.h"

#define MAX_MEMORY GIB
#define MAX_LINES_MEMORY (3 * GIB)
#define MAX_INDEX_SIZE (512 * MIB)

struct request {
	struct index_inputs inputs;
	int out_fd;
};

static bool is_limited(int resource, uint64_t wanted)
{
	struct rlimit limit;

	return !getrlimit(resource, &limit) && limit.rlim_cur < wanted;
}

/* The sandbox's limits are the file's fault. Lower ones, which cprof was started with, are not. */
static int true_cause(const struct sandbox_job *job, int err)
{
	bool is_cramped =
		is_limited(RLIMIT_AS, job->max_memory) || is_limited(RLIMIT_DATA, job->max_memory);

	if (err == -ECHILD)
		return -ENOTSUP;
	if (err == -EFBIG && is_limited(RLIMIT_FSIZE, job->max_output))
		return err;
	/* libdw ends the process when it gets no memory. */
	if ((err == -ENOMEM || err == -EFAULT) && is_cramped)
		return -ENOMEM;
	return err == -ETIMEDOUT || err == -ENOMEM || err == -EFBIG ? -E2BIG : err;
}

bool indexer_blames_file(int err)
{
	return err != -EINTR && err != -ENOTSUP && err != -EMFILE && err != -ENFILE &&
	       err != -ENOMEM && err != -EFBIG && err != -ENOSPC;
}

/* Returns a memfd with what `run` wrote. */
static int run_confined(int (*run)(void *request), const struct index_inputs *inputs)
{
	struct request request = { *inputs, memfd_create("cprof-index", MFD_CLOEXEC) };
	int fds[] = { request.out_fd, inputs->fd, inputs->debug_fd, inputs->alt_fd }, err;
	struct sandbox_job job = {
		.run = run,
		.context = &request,
		.fds = fds,
		.fd_count = ARRAY_SIZE(fds),
		.max_memory = inputs->lines ? MAX_LINES_MEMORY : MAX_MEMORY,
		.max_cpu_time = inputs->lines ? INDEXER_LINES_CPU_TIME : INDEXER_CPU_TIME,
		.max_output = MAX_INDEX_SIZE,
	};

	if (request.out_fd < 0)
		return -errno;
	err = true_cause(&job, sandbox_run(&job));
	if (err)
		close(request.out_fd);
	return err ? err : request.out_fd;
}

static int write_links(void *context)
{
	const struct request *request = context;
	struct elf_links links;
	struct elf_file file;
	int err = elf_file_open(&file, request->inputs.fd);

	if (err)
		return err;
	elf_links_read(&links, &file);
	elf_file_close(&file);
	return file_write_all(request->out_fd, &links, sizeof(links));
}

int indexer_read_links(int fd, struct elf_links *links)
{
	struct index_inputs inputs = { .fd = fd, .debug_fd = -1, .alt_fd = -1 };
	int out_fd = run_confined(write_links, &inputs), err = 0;

	if (out_fd < 0)
		return out_fd;
	if (pread(out_fd, links, sizeof(*links), 0) != sizeof(*links))
		err = -EFAULT;
	close(out_fd);
	elf_links_sanitize(links);
	return err;
}

static int write_index(void *context)
{
	const struct request *request = context;

	return index_build(&request->inputs, request->out_fd);
}

/* Returns false when there is nothing left to go without. */
static bool ask_for_less(struct index_inputs *inputs)
{
	if (inputs->lines) {
		inputs->lines = false;
		inputs->flaws |= INDEX_FLAW_NO_LINES;
	} else if (inputs->debug_fd >= 0) {
		inputs->debug_fd = -1;
		inputs->flaws |= INDEX_FLAW_DEBUG_DAMAGED;
	} else {
		return false;
	}
	return true;
}

int indexer_build(const struct index_inputs *wanted)
{
	struct index_inputs inputs = *wanted;
	int fd;

	do
		fd = run_confined(write_index, &inputs);
	while (fd < 0 && indexer_blames_file(fd) && ask_for_less(&inputs));
	return fd;
}
