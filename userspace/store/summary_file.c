/* A summary's header, and its columns as bytes. */
#include <errno.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/file.h"
#include "format/pprof/gzip.h"
#include "store/summary.h"

int summary_check(struct summary_file *file, const struct summary_origin *origin)
{
	struct summary_header *header = &file->header;
	ssize_t size = pread(file->fd, header, sizeof(*header), 0);
	uint64_t total = sizeof(*header);
	struct stat status;

	if (size < 0 || fstat(file->fd, &status))
		return -errno;
	if (size < (ssize_t)offsetof(struct summary_header, sizes) ||
	    memcmp(header->magic, SUMMARY_MAGIC, sizeof(header->magic)) != 0)
		return -EBADMSG;
	if (header->version != SUMMARY_VERSION)
		return -EPROTONOSUPPORT;
	for (enum summary_column id = 0; size == sizeof(*header) && id < COLUMN_COUNT; id++)
		total += header->sizes[id];
	if (total != (uint64_t)status.st_size || total > GZIP_MAX_SIZE)
		return -EBADMSG;
	if (origin &&
	    (header->origin_size != origin->size || header->origin_modified != origin->modified ||
	     status.st_mode & ~origin->access & (S_IRWXG | S_IRWXO) ||
	     (status.st_mode & S_IRWXG && status.st_gid != origin->access >> 32)))
		return -ESTALE;
	return 0;
}

int summary_open(struct summary_file *file, int dir_fd, const struct segment *segment)
{
	const struct summary_origin origin = { segment->own_size, segment->modified,
					       segment->access };

	file->fd = segment_open_file(dir_fd, segment, segment_level(segment) ?: SEGMENT_SUMMARY);
	return file->fd < 0 ? file->fd :
			      summary_check(file, segment_level(segment) ? NULL : &origin);
}

bool summary_is_fresh(int dir_fd, const struct segment *segment)
{
	struct summary_file file;
	int err = summary_open(&file, dir_fd, segment);

	file_close(&file.fd);
	return !err;
}

static int decompress(const char *packed, size_t packed_size, struct buffer *out)
{
	uint64_t size = ZSTD_getFrameContentSize(packed, packed_size), filled;
	char *room;

	if (size > MIN(GZIP_ALLOWANCE + packed_size * GZIP_MAX_RATIO, GZIP_MAX_SIZE))
		return -EBADMSG;
	room = buffer_reserve(out, size);
	if (!room)
		return -ENOMEM;
	filled = ZSTD_decompress(room, size, packed, packed_size);
	if (filled != size)
		return ZSTD_getErrorCode(filled) == ZSTD_error_memory_allocation ? -ENOMEM :
										   -EBADMSG;
	buffer_resize(out, size);
	return 0;
}

int summary_unpack(const struct summary_file *file, enum summary_column id, struct buffer *out)
{
	size_t size = file->header.sizes[id];
	off_t offset = sizeof(file->header);
	char *packed = size ? malloc(size) : NULL;
	ssize_t got;
	int err;

	if (!packed)
		return size ? -ENOMEM : 0;
	for (enum summary_column before = 0; before < id; before++)
		offset += file->header.sizes[before];
	got = pread(file->fd, packed, size, offset);
	err = got < 0 ? -errno : decompress(packed, got, out);
	free(packed);
	return err;
}
