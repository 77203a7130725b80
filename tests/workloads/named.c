/*
 * named [spin|calls|clock]: for each line of input, works for a moment and prints a line. The two
 * builds differ only in the name of their hot function.
 * Variants: other lld stripped
 */
#include <string.h>

#include "workload.h"

#ifdef OTHER
#define HOT hot_two
#else
#define HOT hot_one
#endif

#define ROUND_SECONDS 0.2

static FRAME void HOT(void)
{
	spin_for(ROUND_SECONDS);
}

static FRAME void call_library(void)
{
	const char *volatile text = "";
	volatile size_t size;

	FOR_CPU_SECONDS(ROUND_SECONDS)
		for (int i = 0; i < 100000; i++)
			size = strlen(text);
	(void)size;
}

static FRAME void read_clock(void)
{
	FOR_CPU_SECONDS(ROUND_SECONDS)
		for (int i = 0; i < 1000; i++)
			(void)seconds_of(CLOCK_MONOTONIC_COARSE);
}

int main(int argc, char **argv)
{
	const char *work = argc > 1 ? argv[1] : "spin";

	rendezvous("ready");
	do {
		if (!strcmp(work, "calls"))
			call_library();
		else if (!strcmp(work, "clock"))
			read_clock();
		else
			HOT();
		rendezvous("done");
	} while (!feof(stdin));
	return 0;
}
