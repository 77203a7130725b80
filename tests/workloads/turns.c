/*
 * turns FIRST SECOND TURNS MICROSECONDS [wait]: loads the two libraries in turn, at one address,
 * and runs each for that long. With `wait`, it waits for a line of input before each turn.
 */
#include <dlfcn.h>

#include "workload.h"

INLINE void *run_library(const char *path, long microseconds)
{
	void *library = dlopen(path, RTLD_NOW);
	void *function = library ? dlsym(library, "take_turn") : NULL;

	if (!function)
		exit(1);
	((void (*)(long))function)(microseconds);
	dlclose(library);
	return function;
}

FRAME void *with_first(const char *path, long microseconds)
{
	return run_library(path, microseconds);
}

FRAME void *with_second(const char *path, long microseconds)
{
	return run_library(path, microseconds);
}

int main(int argc, char **argv)
{
	long turns = (long)number_argument(argc, argv, 3, 0), shared = 0;
	long microseconds = (long)number_argument(argc, argv, 4, 0);
	unsigned long page = 0;

	for (long turn = 0; turn < turns; turn++) {
		unsigned long previous = page;

		if (argc > 5)
			rendezvous("turn");
		page = (unsigned long)(turn % 2 ? with_second(argv[2], microseconds) :
						  with_first(argv[1], microseconds)) >>
		       12;
		shared += page == previous;
	}
	printf("shared %ld cpu %f\n", shared, unpaused_seconds());
	return 0;
}
