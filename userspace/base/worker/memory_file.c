#include "base/worker/memory_file.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"

int memory_file_of(const void *data, size_t size)
{
	int fd = memfd_create("cprof", MFD_CLOEXEC);
	int err = fd < 0 ? -errno : file_write_all(fd, data, size);

	if (err)
		file_close(&fd);
	return err ? err : fd;
}

int memory_file_map(int fd, struct memory_file *file)
{
	struct stat status;
	void *data;

	*file = (struct memory_file){ 0 };
	if (fstat(fd, &status))
		return -errno;
	if (!status.st_size)
		return 0;
	data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		return -errno;
	*file = (struct memory_file){ data, status.st_size };
	return 0;
}

void memory_file_unmap(struct memory_file *file)
{
	if (file->data)
		munmap((void *)file->data, file->size);
	*file = (struct memory_file){ 0 };
}
