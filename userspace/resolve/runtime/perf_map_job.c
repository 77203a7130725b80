#include "resolve/runtime/perf_map_job.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/file.h"
#include "resolve/runtime/perf_map_locate.h"

#define MAX_LIGHT_TEXT (4 * MIB)
#define SMALLEST_LAYER (16 * KIB) /* of text; only the newest may be smaller */
#define FINGERPRINT_BLOCK (16 * KIB)
#define FINGERPRINT_BLOCKS 64

void perf_map_job_pack(struct worker_message *message, const int fds[PERF_MAP_FD_KINDS])
{
	struct perf_map_job *job = message->data;

	message->size = sizeof(*job);
	for (int kind = 0; kind < PERF_MAP_FD_KINDS; kind++) {
		job->has_fd[kind] = fds[kind] >= 0;
		if (job->has_fd[kind])
			message->fds[message->fd_count++] = fds[kind];
	}
}

int *perf_map_job_fd(const struct worker_message *message, enum perf_map_fd kind)
{
	const struct perf_map_job *job = message->data;
	const int *fd = message->fds;

	for (unsigned int earlier = 0; earlier < kind; earlier++)
		fd += job->has_fd[earlier];
	return job->has_fd[kind] ? (int *)fd : NULL;
}

/* Returns the number of bytes, which is less than asked at the end of the file. */
static ssize_t read_at(int fd, char *room, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = pread(fd, room + done, size - done, (off_t)(offset + done));

		if (got <= 0)
			return got ? -errno : (ssize_t)done;
		done += got;
	}
	return (ssize_t)done;
}

/*
 * Tells a file that grew from one that was rewritten in place. It covers the first `size` bytes:
 * all of a small file, and blocks from its first to its last of a large one.
 */
static uint64_t fingerprint_of(int fd, uint64_t size)
{
	uint64_t blocks =
		MIN((size + FINGERPRINT_BLOCK - 1) / FINGERPRINT_BLOCK, FINGERPRINT_BLOCKS);
	size_t block_size = MIN(size, FINGERPRINT_BLOCK);
	char block[FINGERPRINT_BLOCK];
	uint64_t sum = size;

	for (uint64_t i = 0; i < blocks; i++) {
		uint64_t offset = i ? (size - block_size) * i / (blocks - 1) : 0;
		ssize_t got = read_at(fd, block, block_size, offset);

		sum = checksum_add(sum, block, MAX(got, 0));
	}
	return sum;
}

/* Whether all that was read before still stands at the start of the file. */
static bool has_only_grown(const struct perf_map_progress *old, const struct perf_map_progress *now,
			   int fd)
{
	if (old->device != now->device || old->inode != now->inode || old->size > now->size)
		return false;
	if (old->size == now->size)
		return old->written_at == now->written_at && old->fingerprint == now->fingerprint;
	return old->fingerprint == fingerprint_of(fd, old->size);
}

struct perf_map_lines perf_map_job_total(const struct perf_map_progress *progress)
{
	struct perf_map_lines sum = { 0 };

	for (uint32_t i = 0; i < progress->layer_count; i++) {
		sum.size += progress->layers[i].size;
		sum.entries += progress->layers[i].entries;
		sum.junk += progress->layers[i].junk;
	}
	return sum;
}

/*
 * Gives up the newest layers, so that their lines are read again along with the new ones. A line
 * is read again only when the text after it has grown by half, so a growing map costs little.
 */
static void merge_small_layers(struct perf_map_progress *progress)
{
	uint64_t newer = progress->size - perf_map_job_total(progress).size;

	for (; progress->layer_count; progress->layer_count--) {
		uint64_t size = progress->layers[progress->layer_count - 1].size;

		if (size > MAX(2 * newer, SMALLEST_LAYER) &&
		    progress->layer_count < PERF_MAP_MAX_LAYERS)
			break;
		newer += size;
	}
}

static int write_layer(int layer, FILE *in, size_t size, struct perf_map_lines *lines)
{
	int copy = fcntl(layer, F_DUPFD_CLOEXEC, 0), err;
	FILE *out = copy < 0 ? NULL : fdopen(copy, "w");

	if (!out) {
		err = -errno;
		file_close(&copy);
		return err;
	}
	err = perf_map_layer_write(out, in, size, lines);
	/* -EFBIG would blame the map for RLIMIT_FSIZE. */
	if (ferror(out) || (!err && fflush(out)))
		err = errno == EFBIG ? -EDQUOT : -ENOMEM;
	(void)fclose(out);
	return err;
}

/* Takes `fd`. A small text is copied, so that its mount is not busy while it is parsed. */
static FILE *open_text(int *fd, uint64_t offset, uint64_t *size, char **copy)
{
	FILE *in = NULL;
	ssize_t got;

	if (*size > MAX_LIGHT_TEXT) {
		if (lseek(*fd, (off_t)offset, SEEK_SET) >= 0 && (in = fdopen(*fd, "r")))
			*fd = -1;
		return in;
	}
	*copy = malloc(*size + 1);
	got = *copy ? read_at(*fd, *copy, *size, offset) : -ENOMEM;
	file_close(fd);
	if (got < 0) {
		errno = (int)-got;
		return NULL;
	}
	*size = got;
	return fmemopen(*copy, got, "r");
}

static int add_layer(struct perf_map_progress *progress, int *fd, int *layer)
{
	uint64_t offset = perf_map_job_total(progress).size, size = progress->size - offset;
	char *copy = NULL;
	FILE *in = open_text(fd, offset, &size, &copy);
	int err;

	*layer = in ? memory_file_of(NULL, 0) : -errno;
	err = *layer < 0 ?
		      *layer :
		      write_layer(*layer, in, size, &progress->layers[progress->layer_count++]);
	if (in)
		(void)fclose(in);
	free(copy);
	return !err && perf_map_job_total(progress).entries > PERF_MAP_MAX_LINES ? -EFBIG : err;
}

static int read_news(struct perf_map_job *job, int *fd, const struct stat *status, int *layer)
{
	struct perf_map_progress now = job->progress;
	int err;

	if ((uint64_t)status->st_size > PERF_MAP_MAX_SIZE)
		return -EFBIG;
	now.device = status->st_dev;
	now.inode = status->st_ino;
	now.size = status->st_size;
	now.written_at = perf_map_locate_written_at(status);
	/* Taken before the text, so that a rewrite in between shows next time. */
	now.fingerprint = fingerprint_of(*fd, now.size);
	if (!has_only_grown(&job->progress, &now, *fd))
		now.layer_count = 0;
	else if (now.size == job->progress.size)
		return 0;

	merge_small_layers(&now);
	if (!job->is_heavy && now.size - perf_map_job_total(&now).size > MAX_LIGHT_TEXT) {
		job->outcome = PERF_MAP_NEEDS_HEAVY_JOB;
		return 0;
	}
	err = add_layer(&now, fd, layer);
	job->progress = now;
	job->outcome = PERF_MAP_NEW_LAYER;
	return err;
}

int perf_map_job_run(const struct worker_message *request, struct worker_message *reply)
{
	struct perf_map_job *job = memcpy(reply->data, request->data, sizeof(*job));
	int fds[PERF_MAP_FD_KINDS], located, err;

	for (int kind = 0; kind < PERF_MAP_FD_KINDS; kind++) {
		const int *held = perf_map_job_fd(request, kind);

		fds[kind] = held ? fcntl(*held, F_DUPFD_CLOEXEC, 0) : -1;
		if (held && fds[kind] < 0)
			job->shortage = -errno;
	}
	located = perf_map_locate(job, fds);
	err = job->shortage;
	if (!err && located >= 0) {
		struct stat status;
		int fd = file_open_located(located, &status);

		file_close(&located);
		err = fd < 0 ? fd : read_news(job, &fd, &status, &fds[PERF_MAP_FD_LAYER]);
		file_close(&fd);
	}
	file_close(&located);
	perf_map_job_pack(reply, fds);
	return err;
}

/* The pause lets cprof close its own copies first. */
int perf_map_job_release(const struct worker_message *request __attribute__((unused)),
			 struct worker_message *reply __attribute__((unused)))
{
	return usleep(5000);
}
