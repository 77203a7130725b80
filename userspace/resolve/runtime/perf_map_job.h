/* What a perf map has its workers do: find the file, check it, and read what is new. */
#pragma once

#include "resolve/runtime/perf_map_layer.h"

/* Each layer holds over twice the text of all newer ones, so this many are never needed. */
#define PERF_MAP_MAX_LAYERS 16

enum perf_map_outcome {
	PERF_MAP_NOT_FOUND, /* what was read before still serves */
	PERF_MAP_UNCHANGED,
	PERF_MAP_NEW_LAYER,
	PERF_MAP_NEEDS_HEAVY_JOB,

	/* The refusals. */
	PERF_MAP_IS_SYMLINK,
	PERF_MAP_IS_NOT_REGULAR,
	PERF_MAP_HAS_HARD_LINKS,
	PERF_MAP_HAS_OTHER_OWNER,
	PERF_MAP_IS_PRIVATE,
	PERF_MAP_IS_STALE,
	PERF_MAP_IS_TOO_LARGE,
	PERF_MAP_IS_OVER_BUDGET,
	PERF_MAP_IS_DENIED,
	PERF_MAP_TIMED_OUT,
	PERF_MAP_FAILED,
};

/* What has been read of a file. A zeroed one stands for nothing. */
struct perf_map_progress {
	uint64_t device, inode;
	uint64_t size, written_at, fingerprint; /* of the file as it was */
	uint32_t layer_count;
	struct perf_map_lines layers[PERF_MAP_MAX_LAYERS]; /* in the file's order */
};

/* What was learned of a process while it lived. */
struct perf_map_place {
	uid_t effective_uid;
	bool was_seen;
	bool lives; /* as of the last job */
	bool tmp_is_public; /* anybody could reach the files in it */
};

/* The descriptors of a message, in this order. perf_map_locate.c says which are held, and why. */
enum perf_map_fd {
	PERF_MAP_FD_ROOT,
	PERF_MAP_FD_NAMESPACE,
	PERF_MAP_FD_FILE,
	PERF_MAP_FD_LAYER,
	PERF_MAP_FD_KINDS
};

/* Both the request and the reply. */
struct perf_map_job {
	struct runtime_target owner;
	struct perf_map_place place;
	struct perf_map_progress progress; /* a new layer is its last */
	bool is_heavy;
	bool has_fd[PERF_MAP_FD_KINDS];
	enum perf_map_outcome outcome;
	int shortage; /* the error of a step that lacked descriptors or memory, or 0 */
};

/* The sum over all layers. */
struct perf_map_lines perf_map_job_total(const struct perf_map_progress *progress);

/* Puts those of `fds` that are not negative into a message whose data is a perf_map_job. */
void perf_map_job_pack(struct worker_message *message, const int fds[PERF_MAP_FD_KINDS]);

/* The place in a message of one kind of descriptor, or NULL. */
int *perf_map_job_fd(const struct worker_message *message, enum perf_map_fd kind);

/* Returns 0 with an outcome, or a negative errno. */
int perf_map_job_run(const struct worker_message *request, struct worker_message *reply);

/* Takes a mount namespace's descriptor. The last to close it waits for its mounts to be undone. */
int perf_map_job_release(const struct worker_message *request, struct worker_message *reply);
