/*
 * paths SECONDS: spends its time at the ends of 2^18 distinct call paths, then prints its CPU time.
 * Variants: fp
 */
#include "workload.h"

#define LEVELS 18

static void (*const branches[2])(unsigned int path, int levels);

INLINE void descend(unsigned int path, int levels)
{
	if (levels)
		branches[path & 1](path >> 1, levels - 1);
	else
		spin(20000);
}

FRAME void left(unsigned int path, int levels)
{
	descend(path, levels);
}

FRAME void right(unsigned int path, int levels)
{
	descend(path, levels);
}

static void (*const branches[2])(unsigned int path, int levels) = { left, right };

int main(int argc, char **argv)
{
	unsigned int seed = 1;

	FOR_CPU_SECONDS(number_argument(argc, argv, 1, 1))
		for (int i = 0; i < 100; i++)
			descend(rand_r(&seed), LEVELS);
	printf("cpu %f\n", unpaused_seconds());
	return 0;
}
