/* Libraries of this machine, which tests take as samples of what compilers and people write. */
#pragma once

#include <criterion/criterion.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "binary/unwind/code_image.h"

struct system_library {
	char path[256];
	int fd;
	struct code_image image;
};

static inline void system_library_open(struct system_library *library, const char *pattern)
{
	glob_t found;

	cr_assert_gt(
		snprintf(library->path, sizeof(library->path), "/usr/lib/*-linux-gnu/%s", pattern),
		0);
	cr_assert_eq(glob(library->path, 0, NULL, &found), 0, "there is no %s", library->path);
	library->fd = -1;
	elf_version(EV_CURRENT);
	for (size_t i = 0; library->fd < 0 && i < found.gl_pathc; i++) {
		Elf *elf;

		cr_assert_gt(
			snprintf(library->path, sizeof(library->path), "%s", found.gl_pathv[i]), 0);
		library->fd = open(library->path, O_RDONLY | O_CLOEXEC);
		elf = elf_begin(library->fd, ELF_C_READ, NULL);
		if (code_image_open(&library->image, elf)) {
			elf_end(elf);
			close(library->fd);
			library->fd = -1;
		}
	}
	globfree(&found);
	cr_assert_geq(library->fd, 0, "no %s is for this architecture", pattern);
}

/* The output of a tool that is given the library. Close it with pclose(). */
static inline FILE *system_library_ask(const struct system_library *library, const char *tool)
{
	char command[512];
	FILE *output;

	cr_assert_gt(snprintf(command, sizeof(command), "LC_ALL=C %s %s", tool, library->path), 0);
	output = popen(command, "re"); // NOLINT(cert-env33-c)
	cr_assert_not_null(output);
	return output;
}

static inline void system_library_close(struct system_library *library)
{
	code_image_close(&library->image);
	elf_end(library->image.elf);
	close(library->fd);
}
