#include <criterion/criterion.h>
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/worker/device_gate.h"

struct job {
	struct device_turn turn;
	bool started;
	int failure;
};

static struct worker_message no_reply;

static int start(void *context)
{
	((struct job *)context)->started = true;
	return 0;
}

static void fail(void *context, int err)
{
	((struct job *)context)->failure = err;
}

static void enter(struct device_gate *gate, struct job *job, dev_t device, enum device_lane lane)
{
	*job = (struct job){ .turn = { .device = device, .lane = lane, start, fail, job } };
	device_gate_enter(gate, &job->turn);
}

Test(device_gate, a_hung_device_takes_two_workers_and_then_none)
{
	struct device_gate gate = { 0 };
	struct job hung[20], other, later;

	for (int i = 0; i < 20; i++) {
		enter(&gate, &hung[i], 1, DEVICE_LIGHT);
		cr_assert_eq(hung[i].started, i < 2);
	}
	enter(&gate, &other, 2, DEVICE_LIGHT);
	cr_assert(other.started);
	device_gate_leave(&gate, &hung[0].turn, -ETIMEDOUT, &no_reply);
	enter(&gate, &later, 1, DEVICE_LIGHT);
	cr_assert(!hung[19].started && hung[19].failure == -ETIMEDOUT);
	cr_assert(!later.started && later.failure == -ETIMEDOUT);

	device_gate_leave(&gate, &hung[1].turn, 0, &no_reply);
	enter(&gate, &later, 1, DEVICE_LIGHT);
	cr_assert(later.started);
	device_gate_free(&gate);
}

Test(device_gate, a_device_gets_no_job_while_it_keeps_a_worker_from_dying)
{
	struct worker_message remains = { .fd_count = 1 };
	struct device_gate gate = { 0 };
	struct job hung, later;
	int ends[2];

	cr_assert_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	cr_assert_eq(shutdown(ends[0], SHUT_WR), 0);
	remains.fds[0] = ends[0];
	enter(&gate, &hung, 1, DEVICE_LIGHT);
	device_gate_leave(&gate, &hung.turn, -ETIMEDOUT, &remains);
	sleep(2); /* longer than its first rest */
	enter(&gate, &later, 1, DEVICE_LIGHT);
	cr_assert_not(later.started);
	close(ends[1]);
	enter(&gate, &later, 1, DEVICE_LIGHT);
	cr_assert(later.started);
	device_gate_free(&gate);
}

Test(device_gate, a_large_build_holds_up_only_other_large_builds)
{
	struct device_gate gate = { 0 };
	struct job first, second, small;

	enter(&gate, &first, 1, DEVICE_LARGE_BUILD);
	enter(&gate, &second, 1, DEVICE_LARGE_BUILD);
	enter(&gate, &small, 1, DEVICE_SMALL_BUILD);
	cr_assert(first.started && !second.started && small.started);
	device_gate_leave(&gate, &first.turn, 0, &no_reply);
	cr_assert(second.started);
	device_gate_free(&gate);
}
