/* Takes the counts out of the kernel, with no gap and nothing twice. */
#include <errno.h>

#include "kernel/sampler_private.h"

#define BATCH 512

int sampler_flip(struct sampler *sampler)
{
	volatile struct bpf_shared *shared = &sampler->bpf->bss->shared;
	uint32_t zero = 0, side = !shared->side;
	int err;

	shared->side = side;
	shared->drains++;
	/* This returns only when every program that could have seen the old side has ended. */
	err = bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.active_counts), &zero,
				  &sampler->counts[side], BPF_ANY);
	if (err)
		shared->side = !side;
	return err;
}

static int collect_counts(int map, const struct drain_listener *listener)
{
	struct count counts[BATCH];
	uint64_t keys[BATCH], position;
	int err = 0;

	for (void *from = NULL; !err; from = &position) {
		uint32_t found = BATCH;

		err = bpf_map_lookup_and_delete_batch(map, from, &position, keys, counts, &found,
						      NULL);
		if (err && err != -ENOENT)
			return err;
		for (uint32_t i = 0; i < found; i++)
			listener->count(listener->context, keys[i], &counts[i]);
	}
	return 0;
}

static void collect_losses(struct sampler *sampler, uint32_t side,
			   const struct drain_listener *listener)
{
	volatile __u64 *nameless = sampler->bpf->bss->shared.nameless_losses[side];
	int map = bpf_map__fd(sampler->bpf->maps.losses);
	struct loss_key key, next;
	uint64_t value;

	for (bool more = !bpf_map_get_next_key(map, NULL, &next); more;) {
		key = next;
		more = !bpf_map_get_next_key(map, &key, &next);
		if (key.side == side && !bpf_map_lookup_and_delete_elem(map, &key, &value))
			listener->loss(listener->context, &key, value);
	}
	for (key = (struct loss_key){ 0 }; key.is_wait < 2; key.is_wait++) {
		if (nameless[key.is_wait])
			listener->loss(listener->context, &key, nameless[key.is_wait]);
		nameless[key.is_wait] = 0;
	}
}

int sampler_collect(struct sampler *sampler, const struct drain_listener *listener)
{
	uint32_t side = !sampler->bpf->bss->shared.side;

	collect_losses(sampler, side, listener);
	return collect_counts(sampler->counts[side], listener);
}
