/*
 * Usage: embedder LIBPYTHON [ARG...]. Loads Python long after its own start, and runs it. With FORK
 * in the environment it forks first, and the two load it at different addresses.
 */
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

FRAME static int run_python(void *library, int argc, char **argv)
{
	int (*python_main)(int, char **) = (int (*)(int, char **))dlsym(library, "Py_BytesMain");

	return python_main ? python_main(argc, argv) : 1;
}

int main(int argc, char **argv)
{
	void *library;
	int status;

	if (getenv("FORK") && !fork() &&
	    mmap(NULL, 64 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
		return 1;
	library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
	status = library ? run_python(library, argc - 1, argv + 1) : 2;
	/* A profile of a command ends with that command, however late its child started. */
	wait(NULL);
	return status;
}
