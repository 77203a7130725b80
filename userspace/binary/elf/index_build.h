/* Makes the index of an ELF file. This parses foreign bytes, so run it in the sandbox. */
#pragma once

#include <stdbool.h>

struct index_inputs {
	int fd;
	int debug_fd, alt_fd; /* its debug file, and what dwz split off; -1 for none */
	bool lines, is_vdso;
	unsigned int flaws; /* those that the caller knows of, to be kept in the index */
};

/* `out_fd` is an empty file. Returns 0 or a negative errno. */
int index_build(const struct index_inputs *inputs, int out_fd);
