/* The processes of --pid and of a command, in the map that BPF filters by. */
#include <errno.h>
#include <signal.h>

#include "base/array.h"
#include "base/clock.h"
#include "kernel/sampler_private.h"

static int members_fd(const struct sampler *sampler)
{
	return bpf_map__fd(sampler->bpf->maps.members);
}

int sampler_add_member(struct sampler *sampler, pid_t pid)
{
	uint64_t latest_start = clock_monotonic();
	int err = bpf_map_update_elem(members_fd(sampler), &pid, &latest_start, BPF_NOEXIST);

	return err == -EEXIST ? 1 : err;
}

bool sampler_is_member(const struct sampler *sampler, pid_t pid)
{
	uint64_t latest_start;

	return !bpf_map_lookup_elem(members_fd(sampler), &pid, &latest_start);
}

void sampler_drop_gone_members(struct sampler *sampler)
{
	ARRAY(pid_t) pids = { 0 };
	pid_t pid = 0;

	/* Deleting along the way would send the listing back to its start. */
	while (!bpf_map_get_next_key(members_fd(sampler), &pid, &pid) && !array_push(&pids, pid))
		continue;
	array_for_each(member, &pids)
		if (kill(*member, 0) && errno == ESRCH)
			bpf_map_delete_elem(members_fd(sampler), member);
	array_free(&pids);
}
