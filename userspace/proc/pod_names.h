/* The names of Kubernetes pods, from the folders that the kubelet makes for their logs. */
#pragma once

#include "base/table.h"
#include "base/worker/worker.h"

/* Set the pool in a zeroed one. */
struct pod_names {
	struct worker_pool *pool;
	struct table pods; /* by a hash of the uid */
	uint64_t paused_until;
	bool is_busy, has_news;
};

/* Starts to look the pod up, unless that has been done. An empty uid stands for no pod. */
void pod_names_want(struct pod_names *names, const char *uid);

/* "NAMESPACE/NAME", or else the uid. */
const char *pod_names_find(const struct pod_names *names, const char *uid);

/* Forgets the pods that were last wanted before that time. */
void pod_names_sweep(struct pod_names *names, uint64_t time);

/* Stop the pool first. */
void pod_names_free(struct pod_names *names);
