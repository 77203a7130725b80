/*
 * Chooses the waits that are unwound. This runs at every context switch, where a call costs more
 * than all the arithmetic, so it makes none but once in a window.
 */
#pragma once

#include "bpf/scratch.h"

/*
 * Waits are counted in windows of 134 ms, by thread and by the place where it waits. Past these
 * counts only one in `weight` is unwound, and stands for the others. A place that is seldom
 * waited at is always unwound, however busy its thread or its CPU is.
 */
#define WAIT_WINDOW_SHIFT 27
#define SITE_WAITS_PER_WINDOW 256
#define CPU_WAITS_PER_WINDOW 2048
#define RARE_WAITS_PER_WINDOW 8

/*
 * With coarse waits, the first two counts are smaller by this factor. A
 * thread that has lost the stack of a long wait gets the full counts for so many times as long.
 */
#define COARSE_FACTOR 16
#define CAREFUL_FACTOR 200
#define MAX_CAREFUL_TIME 60000000000ULL

/*
 * A thread is preempted anywhere, so each such wait would bring a new stack. With coarse waits, the
 * thread's last one stands for the next, as a sample of the CPU does. A CPU renews so many a
 * window.
 */
#define PREEMPTIONS_PER_WINDOW 2

/* No wait stands for more than this many nanoseconds: a longer one counts as itself alone. */
#define MAX_WEIGHTED_WAIT 100000000

/* Places share one more count if theirs is taken. */
#define WAIT_SITES 8

struct wait_rates {
	__u64 window, careful_until;
	struct wait_site {
		__u16 tag, waits, waits_before;
	} sites[WAIT_SITES + 1];
};

static __always_inline __u32 larger(__u32 a, __u32 b)
{
	return a > b ? a : b;
}

__noinline int wait_begin_window(struct scratch *scratch, struct wait_rates *rates, __u64 window)
{
	if (!scratch || !rates)
		return 0;
	if (rates->window != window) {
		__u16 keep = rates->window + 1 == window ? 0xffff : 0;

		for (int i = 0; i <= WAIT_SITES; i++) {
			rates->sites[i].waits_before = rates->sites[i].waits & keep;
			rates->sites[i].waits = 0;
		}
		rates->window = window;
	}
	if (scratch->wait_window != window) {
		scratch->cpu_waits_before =
			scratch->wait_window + 1 == window ? scratch->cpu_waits : 0;
		scratch->cpu_waits = 0;
		scratch->wait_window = window;
	}
	return 0;
}

/* It depends only on earlier waits, which keeps the weighted totals unbiased. */
static __always_inline __u32 wait_weight(struct scratch *scratch, struct wait_rates *rates,
					 __u64 place, __u64 now)
{
	struct wait_site *site = &rates->sites[place % WAIT_SITES];
	__u64 window = now >> WAIT_WINDOW_SHIFT;
	__u32 waits, load;
	__u16 tag = place >> 48;

	if (rates->window != window || scratch->wait_window != window)
		wait_begin_window(scratch, rates, window);
	if (site->tag != tag && (site->waits | site->waits_before))
		site = &rates->sites[WAIT_SITES];
	site->tag = tag;
	site->waits += site->waits < 0xffff;
	waits = larger(site->waits, site->waits_before);
	load = larger(larger(++scratch->cpu_waits, scratch->cpu_waits_before),
		      waits * (CPU_WAITS_PER_WINDOW / SITE_WAITS_PER_WINDOW));
	if (waits <= RARE_WAITS_PER_WINDOW)
		return 1;
	if (settings.coarse_waits && now >= rates->careful_until)
		load *= COARSE_FACTOR;
	return 1 + load / CPU_WAITS_PER_WINDOW;
}

/* One time in `weight`. The nanosecond is chance enough. */
static __always_inline bool wait_is_chosen(__u32 weight, __u64 now)
{
	return (hash_add(hash_add(settings.seed, now), now) >> 32) * weight >> 32 == 0;
}

static __always_inline void wait_note_miss(struct wait_rates *rates, __u64 time, __u64 now)
{
	__u64 until =
		(rates->careful_until > now ? rates->careful_until : now) + time * CAREFUL_FACTOR;

	rates->careful_until = until < now + MAX_CAREFUL_TIME ? until : now + MAX_CAREFUL_TIME;
}

static __always_inline bool wait_may_renew_preemption(struct scratch *scratch, __u64 now)
{
	if (now < scratch->next_preemption)
		return false;
	/* Not at fixed times, which would keep step with the scheduler's turns. */
	scratch->next_preemption = now + hash_add(settings.seed, now) % ((2 << WAIT_WINDOW_SHIFT) /
									 PREEMPTIONS_PER_WINDOW);
	return true;
}
