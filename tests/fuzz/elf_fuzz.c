/*
 * The input is an ELF file, and its own debug and dwz file. What is built from it must open, and
 * its copy must be no larger.
 */
#include <unistd.h>

#include "base/clock.h"
#include "binary/elf/index_build.h"
#include "index_probe.h"
#include "resolve/module/elf_copy.h"

/* The sandbox's limit on memory makes a huge allocation fail, and so must this. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "allocator_may_return_null=1:max_allocation_size_mb=64";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = probe_file_of(data, size), out = probe_file_of(NULL, 0);
	struct index_inputs inputs = {
		.fd = fd, .debug_fd = fd, .alt_fd = fd, .lines = true, .is_vdso = true
	};
	struct elf_copy_budget budget = { size, NEVER };
	struct file_identity identity;

	if (!index_build(&inputs, out) && probe_index(out))
		abort();
	if (file_identity_read(fd, &identity) || elf_copy(&fd, &identity, size % 2, &budget))
		abort();
	return close(fd) || close(out);
}
