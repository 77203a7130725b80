#include "resolve/module/vdso.h"

#include <elf.h>
#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"

int vdso_copy(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	int fd, err;

	if (!image)
		return -ENOENT;
	fd = memfd_create("cprof-vdso", MFD_CLOEXEC);
	if (fd < 0)
		return -errno;
	/* The section headers come last. */
	err = file_write_all(fd, image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr));
	if (err)
		close(fd);
	return err ? err : fd;
}
