/* Usage: embedder LIBPYTHON [ARG...]. Loads Python long after its own start, and runs it. */
#include <dlfcn.h>

#include "workload.h"

FRAME static int run_python(void *library, int argc, char **argv)
{
	int (*python_main)(int, char **) = (int (*)(int, char **))dlsym(library, "Py_BytesMain");

	return python_main ? python_main(argc, argv) : 1;
}

int main(int argc, char **argv)
{
	void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;

	return library ? run_python(library, argc - 1, argv + 1) : 2;
}
