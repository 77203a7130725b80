#include "resolve/module/module_job.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <unistd.h>

#include "base/file.h"
#include "base/file_copy.h"
#include "binary/elf/indexer.h"
#include "binary/index/index.h"
#include "resolve/module/debug_files.h"
#include "resolve/module/elf_copy.h"
#include "resolve/module/known_files.h"
#include "resolve/module/module_file.h"

/* On a slower file system, the copy is left to the build, which has minutes. */
#define EARLY_COPY_TIME (2 * SECOND)

struct load {
	const struct module_request *request;
	struct module_reply *reply;
	const char *cache_dir;
	struct module_source source;
	struct module_file file; /* of a copy, it has only the `fd` */
	struct debug_search search;
};

static char *put_path(char *out, const char *path)
{
	size_t size = path && strlen(path) < PATH_MAX ? strlen(path) : 0;

	if (size)
		memcpy(out, path, size);
	out[size] = 0;
	return out + size + 1;
}

size_t module_request_set(struct module_request *request, const struct module_source *source,
			  const char *cache_dir)
{
	request->source = *source;
	return put_path(put_path(request->paths, source->path), cache_dir) - (char *)request;
}

static struct module_source source_of(const struct module_request *request)
{
	struct module_source source = request->source;

	source.path = request->paths;
	return source;
}

int module_job_identify(const struct worker_message *request, struct worker_message *reply)
{
	struct module_source source = source_of(request->data);
	struct module_reply *answer = reply->data;
	struct module_file file;
	int err = module_file_find(&file, &source);

	if (err)
		return err;
	answer->identity = file.identity;
	answer->watch = request->fd_count ? known_files_watch(request->fds[0], &file) : -1;
	reply->size = sizeof(*answer);
	if (file_mount_is_permanent(file.path_fd)) {
		reply->fds[reply->fd_count++] = file.path_fd;
		file.path_fd = -1;
	}
	module_file_close(&file);
	return 0;
}

static void take_origin(struct load *load, const struct index_origin *origin)
{
	load->reply->origin = *origin;
	load->search.owner = origin->owner;
	load->search.writers = origin->writers;
}

/*
 * A copy frees the mount. It also keeps the contents as they are while the file waits for its
 * turn, which for a small file costs next to nothing.
 */
static int copy_if_worth_it(struct load *load)
{
	struct module_file *file = &load->file;
	const struct module_request *request = load->request;
	struct elf_copy_budget budget = {
		request->copy_room, request->may_build ? NEVER : clock_monotonic() + EARLY_COPY_TIME
	};
	int err;

	if (module_file_is_vdso(&load->source) ||
	    (file->identity.size >= MODULE_LARGE_FILE && file_mount_is_permanent(file->fd)))
		return 0;
	/* It is closed before the copy takes its time, and then only `fd` holds the mount. */
	file_close(&file->path_fd);
	err = elf_copy(&file->fd, &file->identity,
		       request->key.lines ? ELF_COPY_FOR_LINES : ELF_COPY_FOR_NAMES, &budget);
	load->reply->copied_bytes = err ? 0 : request->copy_room - budget.bytes;
	return err == -E2BIG || err == -ETIME ? 0 : err;
}

static int open_file(struct load *load, const struct worker_message *request)
{
	struct module_file *file = &load->file;
	struct stat status;
	int err;

	if (load->request->has_copy) {
		take_origin(load, &load->request->origin);
		file->fd = fcntl(request->fds[0], F_DUPFD_CLOEXEC, 0);
		return file->fd < 0 ? -errno : 0;
	}
	err = request->fd_count ? module_file_reopen(file, &load->source, request->fds[0]) :
				  module_file_find(file, &load->source);
	if (err)
		return err;
	if (file->is_jit_memory)
		return -EILSEQ;
	if (!module_file_is_still(file, &load->source, &load->request->key.identity) ||
	    fstat(file->fd, &status))
		return -ESTALE;
	take_origin(load, &(struct index_origin){
				  .owner = file->identity.inode ? status.st_uid : 0,
				  .writers = status.st_mode & S_IWGRP ? status.st_gid : 0 });
	return file->is_elf ? copy_if_worth_it(load) : -EILSEQ;
}

/* When a whole index has proved too much for cprof's memory, a part is better than none. */
static bool go_without(struct index_inputs *inputs, unsigned int steps)
{
	bool has_lines = inputs->lines, has_debug_file = inputs->debug_fd >= 0;

	if (steps)
		inputs->lines = false;
	if (steps > has_lines)
		file_close(&inputs->debug_fd);
	return steps && (has_lines || has_debug_file);
}

/* A failed read or allocation looks like damage, and a missing dwz file may turn up later. */
static bool is_worth_storing(int index_fd)
{
	struct index *index = NULL;
	bool is_whole = !index_open(index_fd, &index) &&
			!(index_flaws(index) &
			  (INDEX_FLAW_DAMAGED | INDEX_FLAW_DEBUG_DAMAGED | INDEX_FLAW_NO_LINES));

	index_close(index);
	return is_whole;
}

static int build(struct load *load)
{
	const struct module_request *request = load->request;
	struct index_origin *origin = &load->reply->origin;
	struct index_inputs inputs = { .fd = load->file.fd,
				       .debug_fd = -1,
				       .alt_fd = -1,
				       .lines = request->key.lines,
				       .is_vdso = module_file_is_vdso(&load->source) };
	bool is_copy = request->has_copy || load->reply->copied_bytes;
	int err = indexer_read_links(inputs.fd, &origin->links), fd, stored;

	if (!err)
		err = debug_files_open(&load->search, &inputs, &origin->debug_stamp);
	load->reply->is_partial = go_without(&inputs, request->go_without);
	fd = err ? err : indexer_build(&inputs);
	file_close(&inputs.debug_fd);
	file_close(&inputs.alt_fd);
	if (!is_copy && !module_file_is_still(&load->file, &load->source, &load->file.identity)) {
		file_close(&fd);
		return -ESTALE;
	}
	module_file_close(&load->file);
	if (fd < 0 || load->reply->is_partial || !is_worth_storing(fd))
		return fd;
	/* The kernel can take back the memory of a stored index, and not that of a memfd. */
	stored = index_cache_store(load->cache_dir, &request->key, origin, fd);
	if (stored < 0)
		return fd;
	close(fd);
	return stored;
}

/* Whether a debug file has come or changed. The binary is not opened for this. */
static bool has_news(struct load *load)
{
	uint32_t stamp;

	take_origin(load, &load->request->origin);
	stamp = debug_files_stamp(&load->search);
	return stamp && stamp != load->request->origin.debug_stamp;
}

/* Returns a descriptor of the cached index, or -1. The binary is not opened for this either. */
static int open_cached(struct load *load)
{
	struct index_origin origin;
	int fd = index_cache_open(load->cache_dir, &load->request->key, &origin);

	if (fd < 0)
		return -1;
	take_origin(load, &origin);
	load->reply->from_cache = debug_files_stamp(&load->search) == origin.debug_stamp;
	if (!load->reply->from_cache)
		file_close(&fd);
	return fd;
}

int module_job_load(const struct worker_message *request, struct worker_message *reply)
{
	struct load load = { .request = request->data,
			     .reply = reply->data,
			     .source = source_of(request->data),
			     .file = { .path_fd = -1, .fd = -1 } };
	const char *cache_dir = load.source.path + strlen(load.source.path) + 1;
	int fd, err;

	load.cache_dir = *cache_dir ? cache_dir : NULL;
	load.search = (struct debug_search){ .links = &load.reply->origin.links,
					     .source = &load.source,
					     .trusts_caches = load.request->trusts_caches };
	if (load.request->is_recheck && !has_news(&load))
		return -EALREADY;
	fd = open_cached(&load);
	err = fd < 0 ? open_file(&load, request) : 0;
	if (fd < 0 && !err && load.request->may_build) {
		fd = build(&load);
		err = MIN(fd, 0);
	} else if (fd < 0 && !err) {
		err = -EINPROGRESS;
		if (load.reply->copied_bytes) {
			fd = load.file.fd;
			load.file.fd = -1;
		}
	}
	module_file_close(&load.file);
	reply->size = sizeof(*load.reply);
	if (fd >= 0)
		reply->fds[reply->fd_count++] = fd;
	return err;
}
