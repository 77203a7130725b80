/* The names of Kubernetes pods and their containers, from the files of the kubelet's logs. */
#pragma once

#include "base/reader.h"
#include "base/table.h"
#include "base/worker/worker.h"

/* Set the pool in a zeroed one. */
struct pod_names {
	struct worker_pool *pool;
	struct table entries; /* by a hash of the pod's uid or the container's id */
	uint64_t paused_until;
	bool is_busy, has_news;
};

/* Starts to look them up, unless that has been done. An empty uid stands for no pod. */
void pod_names_want(struct pod_names *names, const char *uid, const char *container);

/* Names those that are wanted from the kubelet's file names, each of which ends in NUL. */
void pod_names_take(struct pod_names *names, struct reader files);

/* "NAMESPACE/NAME", or else the uid. */
const char *pod_names_find(const struct pod_names *names, const char *uid);

/* Or "". */
const char *pod_names_find_container(const struct pod_names *names, const char *id);

/* Forgets those that were last wanted before that time. */
void pod_names_sweep(struct pod_names *names, uint64_t time);

/* Stop the pool first. */
void pod_names_free(struct pod_names *names);
