/*
 * Two libraries of one layout, with other names and other frames at the same addresses.
 * Variants: other aligned
 */
#include "workload.h"

#ifdef OTHER
#define WORK second_work
#define FRAME_SIZE 104
#else
#define WORK first_work
#define FRAME_SIZE 24
#endif

static FRAME void WORK(long rounds)
{
	volatile char frame[FRAME_SIZE];

	frame[0] = 0;
	spin_for((double)rounds / 1e6);
	frame[1] = frame[0];
}

void take_turn(long microseconds)
{
	WORK(microseconds);
}
