/* Gets debug files into debuginfod's cache, one at a time. A recheck then finds them there. */
#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "resolve/module/module_private.h"

/* The download watches over its own progress. */
#define DOWNLOAD_TIMEOUT HOUR

struct request {
	struct debuginfod_request file;
	bool lines;
};

static int download(const struct worker_message *message,
		    struct worker_message *reply __attribute__((unused)))
{
	struct request request = *(const struct request *)message->data;
	struct elf_links links;
	int fd = debuginfod_download(&request.file, message->fds[0], &links);

	if (fd >= 0 && request.lines && links.alt_build_id[0]) {
		close(fd);
		memcpy(request.file.build_id, links.alt_build_id, sizeof(links.alt_build_id));
		fd = debuginfod_download(&request.file, message->fds[0], &links);
		/* The names are there without it, and the recheck tells of the lines. */
		if (fd < 0)
			return 0;
	}
	return fd < 0 ? fd : close(fd);
}

static void start_next(struct module_set *set);

static void finish(struct module_set *set, int err)
{
	struct module *module = STAILQ_FIRST(&set->downloads);

	STAILQ_REMOVE_HEAD(&set->downloads, download_link);
	module->is_downloading = false;
	debuginfod_note(&set->servers, err, module->source.path);
	if (err == -ENOENT)
		module_warn(module, "has no debug file on the servers in DEBUGINFOD_URLS");
	if (!err && !module->busy)
		module_load(module, NULL);
	module_drop(module);
}

static void download_done(void *set, int status,
			  struct worker_message *reply __attribute__((unused)))
{
	finish(set, status);
	start_next(set);
}

static void start_next(struct module_set *set)
{
	const struct module *module;

	while ((module = STAILQ_FIRST(&set->downloads))) {
		struct worker_job job = { download, download_done, set, DOWNLOAD_TIMEOUT, false };
		struct request request = { debuginfod_request_of(&set->servers,
								 index_build_id(module->index),
								 module->source.path),
					   module->key.lines };
		int err = worker_submit(set->pool, &job,
					&(struct worker_message){
						&request, sizeof(request), { STDERR_FILENO }, 1 });

		if (!err)
			return;
		finish(set, err);
	}
}

void module_download_debug(struct module *module)
{
	struct module_set *set = module->set;
	bool is_idle = STAILQ_EMPTY(&set->downloads);

	if (module->was_downloaded || !module->index || !module->origin.links.build_id[0] ||
	    index_name_sources(module->index) &
		    (module->key.lines ? INDEX_NAMES_LINES : INDEX_NAMES_DEBUG_FILE))
		return;
	module->was_downloaded = module->is_downloading = true;
	STAILQ_INSERT_TAIL(&set->downloads, module, download_link);
	module_hold(module);
	if (is_idle)
		start_next(set);
}
