/* Copies the rest of a user stack into the ring, for user space to finish the walk. */
#pragma once

#include "bpf/scratch.h"

/* Each CPU may copy a page every 60 microseconds, and save up for 2,048. */
#define SNAPSHOT_PAGE_COST 60000ULL
#define SNAPSHOT_MAX_CREDIT (2048 * SNAPSHOT_PAGE_COST)
#define SNAPSHOT_MAX_LINKS 32
#define SNAPSHOT_OTHER_PAGES 4

/* A page that was never touched, or is swapped out, can't be read. */
static bool snapshot_page(struct scratch *scratch, __u64 address)
{
	struct page_record *page;
	__u8 probe;

	if (bpf_probe_read_user(&probe, sizeof(probe), (void *)address))
		return false;
	page = bpf_ringbuf_reserve(&ring, sizeof(*page), 0);
	if (!page)
		return false;
	page->type = RECORD_PAGE;
	page->cpu = scratch->record.cpu;
	page->time = scratch->record.time;
	page->address = address;
	if (bpf_probe_read_user(page->data, SNAPSHOT_PAGE_SIZE, (void *)address)) {
		bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
		return false;
	}
	bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	scratch->snapshot_credit -= SNAPSHOT_PAGE_COST;
	return true;
}

static long snapshot_next_page(__u32 index __attribute__((unused)), struct loop *loop)
{
	struct snapshot_plan *plan = &loop->scratch->plan;

	if (plan->near < plan->near_end) {
		snapshot_page(loop->scratch, plan->near);
		plan->near += SNAPSHOT_PAGE_SIZE;
		return 0;
	}
	if (plan->far >= plan->far_end)
		return 1;
	snapshot_page(loop->scratch, plan->far);
	plan->far += SNAPSHOT_PAGE_SIZE;
	return 0;
}

/* The last quarter of the ring is for stacks and names, so a snapshot never costs a sample. */
static bool snapshot_is_affordable(struct scratch *scratch)
{
	const struct snapshot_plan *plan = &scratch->plan;
	__u64 bytes = plan->near_end - plan->near + plan->far_end - plan->far;
	__u64 credit = scratch->snapshot_credit + scratch->record.time - scratch->credited_at;

	scratch->snapshot_credit = credit < SNAPSHOT_MAX_CREDIT ? credit : SNAPSHOT_MAX_CREDIT;
	scratch->credited_at = scratch->record.time;
	return scratch->snapshot_credit >= bytes / SNAPSHOT_PAGE_SIZE * SNAPSHOT_PAGE_COST &&
	       bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) + bytes <
		       bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 4 * 3;
}

/* Code that keeps no frame pointer may have any value there, but seldom one that looks so. */
static __always_inline bool snapshot_is_frame_record(__u64 fp)
{
	__u64 outer;

	return !bpf_probe_read_user(&outer, sizeof(outer), (void *)fp) && outer > fp &&
	       outer - fp < SNAPSHOT_OTHER_PAGES * SNAPSHOT_PAGE_SIZE;
}

/*
 * Where the chain of frame pointers leaves the pages near the stack pointer, or 0. Go's runtime
 * works for a goroutine on another stack than the goroutine's.
 */
static __u64 snapshot_find_other_stack(const struct scratch *scratch)
{
	const struct snapshot_plan *plan = &scratch->plan;
	__u64 fp = scratch->resume.state.regs[UNWIND_REG_FP];

	for (int links = 0; links < SNAPSHOT_MAX_LINKS && !(fp % 8); links++) {
		if (fp - plan->near >= plan->near_end - plan->near) {
			bool is_copied = fp - plan->far < plan->far_end - plan->far;

			return !is_copied && (links || snapshot_is_frame_record(fp)) ? fp : 0;
		}
		if (bpf_probe_read_user(&fp, sizeof(fp), (void *)fp))
			break;
	}
	return 0;
}

static bool snapshot_take(struct scratch *scratch)
{
	struct loop loop = { scratch };
	__u64 other;

	snapshot_plan_make(&scratch->plan, scratch->resume.state.regs[UNWIND_REG_SP],
			   scratch->resume.top);
	if (!snapshot_is_affordable(scratch))
		return false;
	other = snapshot_find_other_stack(scratch) & ~(SNAPSHOT_PAGE_SIZE - 1);
	bpf_loop(SNAPSHOT_NEAR_PAGES + SNAPSHOT_TOP_PAGES, snapshot_next_page, &loop, 0);
	scratch->plan = (struct snapshot_plan){
		.near = other, .near_end = other + SNAPSHOT_OTHER_PAGES * SNAPSHOT_PAGE_SIZE
	};
	if (other && snapshot_is_affordable(scratch))
		bpf_loop(SNAPSHOT_OTHER_PAGES, snapshot_next_page, &loop, 0);
	return true;
}
