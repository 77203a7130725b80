/*
 * Lets only a few jobs at a time near each device, so that a file system that has stopped
 * answering can't use up the workers. After a job times out, its device is left alone for some
 * seconds, and for as long as the file system keeps that job's worker from dying.
 */
#pragma once

#include <sys/queue.h>
#include <sys/types.h>

#include "base/table.h"
#include "base/worker/worker.h"

struct device_gate {
	struct table devices;
};

/* Jobs wait only for those of their own kind. */
enum device_lane {
	DEVICE_LIGHT,
	DEVICE_SMALL_BUILD,
	DEVICE_LARGE_BUILD,
	DEVICE_LANE_COUNT,
};

/* A place in a device's queue. */
struct device_turn {
	STAILQ_ENTRY(device_turn) link;
	dev_t device;
	enum device_lane lane;

	/* Starts the job. If that fails, or the device is hung, the turn ends with `fail`. */
	int (*start)(void *context);
	void (*fail)(void *context, int err);
	void *context;
};

/* Either of the turn's functions may be called before this returns. */
void device_gate_enter(struct device_gate *gate, struct device_turn *turn);

/* Ends a turn whose job was started, with the job's status and reply. */
void device_gate_leave(struct device_gate *gate, const struct device_turn *turn, int status,
		       struct worker_message *reply);

void device_gate_free(struct device_gate *gate);
