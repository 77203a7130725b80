/* The work on a module that touches files, in the form of jobs for workers. */
#pragma once

#include "base/worker.h"
#include "resolve/index_cache.h"
#include "resolve/module.h"

struct module_request {
	struct module_source source; /* its path is in `paths` */
	struct index_key key; /* of the module that is to be loaded */
	struct index_origin origin; /* of the index that is under review */
	bool is_review, may_build;
	char paths[2 * PATH_MAX]; /* the source's, then the cache folder's, which may be "" */
};

struct module_reply {
	struct file_identity identity;
	struct index_origin origin;
	int watch;
	bool from_cache;
};

/* Fills in the source and the paths. Returns how much of the request is to be sent. */
size_t module_request_set(struct module_request *request, const struct module_source *source,
			  const char *cache_dir);

/*
 * Finds and identifies the file, and adds it to the inotify descriptor if the request has one.
 * Replies with O_PATH descriptors of the file and perhaps of the process's root. Fails as
 * module_file_find() does.
 */
int module_job_identify(const struct worker_message *request, struct worker_message *reply);

/*
 * Takes those descriptors, or else finds the file again, and replies with one of the index.
 * -EAGAIN: it must be built. -EALREADY: a review found nothing new. -ESTALE: the file has changed.
 * -EILSEQ: it is no ELF file. Else it fails as module_file_find() or indexer_build() does.
 */
int module_job_load(const struct worker_message *request, struct worker_message *reply);
