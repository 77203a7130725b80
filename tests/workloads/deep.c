/*
 * deep: works for ever under 30 distinct frames, and writes a byte for each round of work.
 * The other variant has 50.
 * Variants: fp other
 */
#include <unistd.h>

#include "workload.h"

FRAME void level_0(void)
{
	spin(2000000);
	if (write(STDOUT_FILENO, "\n", 1) != 1)
		exit(0);
}

/* Frames of a usual size, since that decides how much of the stack an unwinder reads. */
#define LEVEL(name, callee)               \
	FRAME void name(void)             \
	{                                 \
		volatile char locals[72]; \
		locals[0] = 0;            \
		callee();                 \
		locals[1] = locals[0];    \
	}

#define FIVE_LEVELS(name, callee) \
	LEVEL(name##a, callee)    \
	LEVEL(name##b, name##a)   \
	LEVEL(name##c, name##b)   \
	LEVEL(name##d, name##c)   \
	LEVEL(name, name##d)

#ifdef OTHER
FIVE_LEVELS(more_1, level_0)
FIVE_LEVELS(more_2, more_1)
FIVE_LEVELS(more_3, more_2)
FIVE_LEVELS(more_4, more_3)
FIVE_LEVELS(level_1, more_4)
#else
FIVE_LEVELS(level_1, level_0)
#endif
FIVE_LEVELS(level_2, level_1)
FIVE_LEVELS(level_3, level_2)
FIVE_LEVELS(level_4, level_3)
FIVE_LEVELS(level_5, level_4)

int main(void)
{
	for (;;)
		level_5();
}
