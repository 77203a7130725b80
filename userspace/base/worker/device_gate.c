#include "base/worker/device_gate.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"

#define MAX_LIGHT 2

#define FIRST_REST SECOND
#define LONGEST_REST (4 * SECOND)

/* A file system may lose one request for good, and answer all others. */
#define LONGEST_WAIT_FOR_STUCK (10 * MINUTE)

struct lane {
	STAILQ_HEAD(, device_turn) waiting;
	unsigned int running;
};

struct device {
	struct lane lanes[DEVICE_LANE_COUNT];
	uint64_t rest, resting_until;
	int stuck; /* for worker_is_stuck(), or -1 */
	bool admitting;
};

static bool is_resting(const struct device *device)
{
	return device->rest &&
	       clock_monotonic() <
		       device->resting_until +
			       (worker_is_stuck(device->stuck) ? LONGEST_WAIT_FOR_STUCK : 0);
}

/* Returns whether a turn left the queue. */
static bool admit_one(struct device *device, enum device_lane kind)
{
	struct lane *lane = &device->lanes[kind];
	struct device_turn *turn = STAILQ_FIRST(&lane->waiting);
	bool resting = is_resting(device);
	int err;

	if (!turn || (lane->running >= (kind == DEVICE_LIGHT ? MAX_LIGHT : 1) && !resting))
		return false;
	STAILQ_REMOVE_HEAD(&lane->waiting, link);
	err = resting ? -ETIMEDOUT : turn->start(turn->context);
	if (err)
		turn->fail(turn->context, err);
	else
		lane->running++;
	return true;
}

static void admit(struct device_gate *gate, dev_t number, struct device *device)
{
	/* A turn that fails may enter another. */
	if (device->admitting)
		return;
	device->admitting = true;
	while (admit_one(device, DEVICE_LIGHT) || admit_one(device, DEVICE_SMALL_BUILD) ||
	       admit_one(device, DEVICE_LARGE_BUILD))
		continue;
	device->admitting = false;
	for (size_t i = 0; i < DEVICE_LANE_COUNT; i++)
		if (device->lanes[i].running)
			return;
	if (!device->rest)
		free(table_remove(&gate->devices, number));
}

void device_gate_enter(struct device_gate *gate, struct device_turn *turn)
{
	struct device *device = table_get(&gate->devices, turn->device);

	if (!device) {
		device = calloc(1, sizeof(*device));
		if (!device || table_put(&gate->devices, turn->device, device)) {
			free(device);
			turn->fail(turn->context, -ENOMEM);
			return;
		}
		device->stuck = -1;
		for (size_t i = 0; i < DEVICE_LANE_COUNT; i++)
			STAILQ_INIT(&device->lanes[i].waiting);
	}
	STAILQ_INSERT_TAIL(&device->lanes[turn->lane].waiting, turn, link);
	admit(gate, turn->device, device);
}

void device_gate_leave(struct device_gate *gate, const struct device_turn *turn, int status,
		       struct worker_message *reply)
{
	struct device *device = table_get(&gate->devices, turn->device);

	device->lanes[turn->lane].running--;
	if (status != -ETIMEDOUT) {
		device->rest = 0;
		file_close(&device->stuck);
	} else if (!is_resting(device)) {
		device->rest = MIN(MAX(2 * device->rest, FIRST_REST), LONGEST_REST);
		device->resting_until = clock_monotonic() + device->rest;
	}
	if (status == -ETIMEDOUT && reply->fd_count) {
		file_close(&device->stuck);
		device->stuck = reply->fds[--reply->fd_count];
	}
	admit(gate, turn->device, device);
}

void device_gate_free(struct device_gate *gate)
{
	table_for_each(slot, &gate->devices) {
		file_close(&((struct device *)slot->value)->stuck);
		free(slot->value);
	}
	table_free(&gate->devices);
}
