#include "resolve/module_job.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <unistd.h>

#include "base/file.h"
#include "binary/indexer.h"
#include "resolve/debug_files.h"
#include "resolve/known_files.h"
#include "resolve/module_file.h"

struct load {
	const struct module_request *request;
	struct module_reply *reply;
	const char *cache_dir;
	struct module_source source;
	struct module_file file;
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
	int err = module_file_find(&file, &source), root;

	if (err)
		return err;
	answer->identity = file.identity;
	answer->watch = request->fd_count ? known_files_watch(request->fds[0], &file) : -1;
	reply->size = sizeof(*answer);
	reply->fds[reply->fd_count++] = file.path_fd;
	close(file.fd);
	root = module_file_root(&source);
	if (root >= 0)
		reply->fds[reply->fd_count++] = root;
	return 0;
}

static int open_file(struct load *load, const struct worker_message *request)
{
	struct module_file *file = &load->file;
	int err = request->fd_count ? module_file_reopen(file, &load->source, request->fds[0]) :
				      module_file_find(file, &load->source);
	struct stat status;

	if (err)
		return err;
	if (file->is_jit_memory)
		return -EILSEQ;
	if (!file_identity_same_contents(&file->identity, &load->request->key.identity) ||
	    fstat(file->fd, &status))
		return -ESTALE;
	load->search.owner = file->identity.inode ? status.st_uid : 0;
	load->search.writers = status.st_mode & S_IWGRP ? status.st_gid : 0;
	return file->is_elf ? 0 : -EILSEQ;
}

static int build(struct load *load)
{
	struct index_origin *origin = &load->reply->origin;
	struct index_inputs inputs = { .fd = load->file.fd,
				       .debug_fd = -1,
				       .alt_fd = -1,
				       .lines = load->request->key.lines,
				       .is_vdso = module_file_is_vdso(&load->source) };
	int err = indexer_read_links(inputs.fd, &origin->links), fd, stored;

	if (!err) {
		origin->owner = load->search.owner;
		origin->writers = load->search.writers;
		origin->debug_stamp = debug_files_stamp(&load->search);
		err = debug_files_open(&load->search, &inputs);
	}
	fd = err ? err : indexer_build(&inputs);
	file_close(&inputs.debug_fd);
	file_close(&inputs.alt_fd);
	if (!module_file_is_unchanged(&load->file)) {
		file_close(&fd);
		return -ESTALE;
	}
	/* The sandbox's limits are the file's fault. A worker's time and memory are not. */
	if (fd < 0)
		return fd == -ETIMEDOUT || fd == -ENOMEM ? -EFBIG : fd;
	/* The stamp would not tell of a missing dwz file that turns up later. */
	if (inputs.flaws & INDEX_FLAW_NO_LINES)
		return fd;
	/* The kernel can take back the memory of a stored index, and not that of a memfd. */
	stored = index_cache_store(load->cache_dir, &load->request->key, origin, fd);
	if (stored < 0)
		return fd;
	close(fd);
	return stored;
}

/* Whether a debug file has come or changed. The binary is not opened for this. */
static bool has_news(struct load *load)
{
	const struct module_request *request = load->request;
	uint32_t stamp;

	load->reply->origin = request->origin;
	load->search.owner = request->origin.owner;
	load->search.writers = request->origin.writers;
	stamp = debug_files_stamp(&load->search);
	return stamp && stamp != request->origin.debug_stamp;
}

/* Returns a descriptor of the index. */
static int fetch(struct load *load)
{
	struct index_origin *origin = &load->reply->origin;
	int fd;

	fd = index_cache_open(load->cache_dir, &load->request->key, origin);
	load->reply->from_cache =
		fd >= 0 && debug_files_stamp(&load->search) == origin->debug_stamp;
	if (load->reply->from_cache)
		return fd;
	file_close(&fd);
	return load->request->may_build ? build(load) : -EAGAIN;
}

int module_job_load(const struct worker_message *request, struct worker_message *reply)
{
	struct load load = { .request = request->data,
			     .reply = reply->data,
			     .source = source_of(request->data),
			     .file = { .path_fd = -1, .fd = -1 } };
	const char *cache_dir = load.source.path + strlen(load.source.path) + 1;
	int root = request->fd_count > 1 ? -1 : module_file_root(&load.source), fd, err;

	load.cache_dir = *cache_dir ? cache_dir : NULL;
	load.search = (struct debug_search){
		.links = &load.reply->origin.links,
		.path = load.source.path,
		.root_fd = request->fd_count > 1 ? request->fds[1] : root,
	};
	err = load.request->is_review && !has_news(&load) ? -EALREADY : open_file(&load, request);
	fd = err ? err : fetch(&load);
	module_file_close(&load.file);
	file_close(&root);
	if (fd < 0)
		return fd;
	reply->size = sizeof(*load.reply);
	reply->fds[reply->fd_count++] = fd;
	return 0;
}
