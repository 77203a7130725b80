#include "agent/pacing.h"

#include "base/clock.h"
#include "base/macros.h"

/*
 * A pause is also the lag with which BPF hears that code was replaced, so it is short while that is
 * going on, and long only if a CPU takes at most one sample in it.
 */
#define SHORT_PAUSE MILLISECOND
#define USUAL_PAUSE (20 * MILLISECOND)
#define LONG_PAUSE (40 * MILLISECOND)

/* The share of a CPU's buffer that a pause may fill, if records go on coming as they did. */
#define PAUSE_FILL 0.25

/* The ring has room for a snapshot from each of this many CPUs. */
#define MAX_CPUS_TO_PAUSE_RING 32

void pacing_init(struct pacing *pacing, uint64_t period, int cpus)
{
	bool is_slow = period >= LONG_PAUSE;

	*pacing = (struct pacing){ .longest_pause = is_slow ? LONG_PAUSE : USUAL_PAUSE,
				   .may_pause_ring = is_slow && cpus <= MAX_CPUS_TO_PAUSE_RING };
}

void pacing_note_replaced_code(struct pacing *pacing, uint64_t now)
{
	pacing->code_replaced_at = now;
}

void pacing_pause(struct pacing *pacing, uint64_t now, double fill, uint64_t elapsed)
{
	uint64_t pause =
		now < pacing->code_replaced_at + SECOND ? SHORT_PAUSE : pacing->longest_pause;

	elapsed = MIN(MAX(elapsed, SHORT_PAUSE), pause);
	if (fill * (double)pause > PAUSE_FILL * (double)elapsed)
		pause = (uint64_t)((double)elapsed * PAUSE_FILL / fill);
	pacing->pause_end = now + MAX(pause, SHORT_PAUSE);
	pacing->pauses_ring = false;
}

void pacing_note_new_code(struct pacing *pacing)
{
	pacing->pauses_ring = pacing->may_pause_ring;
}

void pacing_end_round(struct pacing *pacing, uint64_t now, bool has_left_records)
{
	pacing->next_pump = has_left_records ? MAX(now + SHORT_PAUSE, pacing->pause_end) : NEVER;
}

struct wake_plan pacing_plan(const struct pacing *pacing, uint64_t now)
{
	if (now < pacing->pause_end)
		return (struct wake_plan){ .on_ring = !pacing->pauses_ring,
					   .deadline = pacing->pause_end };
	return (struct wake_plan){ .on_ring = true,
				   .on_sideband = true,
				   .deadline = pacing->next_pump };
}
