/*
 * named [spin|calls|clock]: for each line of input, works for a moment and prints a line. The two
 * builds differ only in the name of their hot function.
 * Variants: other lld stripped
 */
#include <string.h>
#include <sys/mman.h>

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

extern char __executable_start[];

/*
 * Some CPUs hardly ever take an interrupt in a PLT stub. So the pages before this function's,
 * which hold the stubs, are dropped, and the stub's page fault takes the time.
 */
static FRAME __attribute__((aligned(4096))) void call_library(void)
{
	const char *volatile text = "";
	volatile size_t size;

	FOR_CPU_SECONDS(ROUND_SECONDS)
		for (int i = 0; i < 1000; i++) {
			madvise(__executable_start, (char *)call_library - __executable_start,
				MADV_DONTNEED);
			size = strlen(text);
		}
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
