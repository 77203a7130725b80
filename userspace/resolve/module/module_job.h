/* The work on a module that touches files, in the form of jobs for workers. */
#pragma once

#include "base/worker/worker.h"
#include "resolve/module/index_cache.h"
#include "resolve/module/module.h"

#define MODULE_LARGE_FILE (8 * MIB)

struct module_request {
	struct module_source source; /* its path is in `paths` */
	struct index_key key; /* of the module that is to be loaded */
	struct index_origin origin; /* of the index that is rechecked, or of the copy */
	uint64_t copy_room; /* the most bytes that a copy may take */
	bool is_recheck, may_build, trusts_caches;
	bool has_copy; /* the descriptor is that of a copy of the file */
	unsigned int go_without; /* 1: lines, or else the debug file; 2: both */
	char paths[2 * PATH_MAX]; /* the source's, then the cache folder's, which may be "" */
};

struct module_reply {
	struct file_identity identity;
	struct index_origin origin;
	int watch;
	bool from_cache;
	bool is_partial; /* the index has gone without something, and is not in the cache */
	uint64_t copied_bytes;
};

/* Fills in the source and the paths. Returns how much of the request is to be sent. */
size_t module_request_set(struct module_request *request, const struct module_source *source,
			  const char *cache_dir);

/*
 * Finds and identifies the file, and adds it to the inotify descriptor if the request has one.
 * Replies with an O_PATH descriptor of the file, if holding that keeps nobody from unmounting.
 * Fails as module_file_find() does.
 */
int module_job_identify(const struct worker_message *request, struct worker_message *reply);

/*
 * Takes that descriptor, or else finds the file again, and replies with one of the index.
 * -EINPROGRESS: it must be built, from the copy in the reply if there is one. -EALREADY: a recheck
 * found nothing new. Other errors are those of module_failure.h.
 */
int module_job_load(const struct worker_message *request, struct worker_message *reply);
