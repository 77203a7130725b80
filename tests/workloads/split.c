/*
 * split SECONDS: spends 50, 30 and 20% of its time under three callers, then prints its CPU time.
 * Variants: fp nopie static staticpie lld stripped
 */
#include "workload.h"

FRAME void burn(long rounds)
{
	spin(rounds);
}

FRAME void half(long unit)
{
	burn(5 * unit);
}

FRAME void three_tenths(long unit)
{
	burn(3 * unit);
}

FRAME void fifth(long unit)
{
	burn(2 * unit);
}

int main(int argc, char **argv)
{
	unsigned int seed = 1;

	FOR_CPU_SECONDS(number_argument(argc, argv, 1, 1)) {
		/* Rounds of many lengths, so that none keeps step with the sampling timer. */
		long unit = 60000 + rand_r(&seed) % 120000;

		half(unit);
		three_tenths(unit);
		fifth(unit);
	}
	printf("cpu %f\n", unpaused_seconds());
	return 0;
}
