#include "binary/compression.h"

#include <byteswap.h>
#include <errno.h>
#include <zlib.h>
#include <zstd.h>

#include "base/text.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

/* zlib can't pack tighter than this ratio. zstd can, but a large section that does is a bomb. */
#define MAX_RATIO 1032
#define ALWAYS_BELIEVED (16 * MIB)

bool compression_is_used(const GElf_Shdr *section, const char *name)
{
	return (section->sh_flags & SHF_COMPRESSED) || text_starts_with(name, ".zdebug_");
}

/* Returns the ELFCOMPRESS_* type, or 0. */
static uint32_t read_header(Elf *elf, const GElf_Shdr *section, struct reader *packed,
			    uint64_t *size)
{
	size_t word = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8;
	const char *magic;
	uint32_t type;

	if (section->sh_flags & SHF_COMPRESSED) {
		type = reader_uint(packed, word);
		*size = reader_uint(packed, word);
		reader_bytes(packed, word); /* the alignment */
		return type;
	}
	magic = reader_bytes(packed, 4);
	*size = bswap_64(reader_u64(packed));
	return magic && !memcmp(magic, "ZLIB", 4) ? ELFCOMPRESS_ZLIB : 0;
}

int compression_unpack(Elf *elf, const GElf_Shdr *section, struct reader packed, struct buffer *out)
{
	uint64_t size;
	uint32_t type = read_header(elf, section, &packed, &size);
	size_t packed_size = reader_left(&packed);
	const void *data = reader_bytes(&packed, packed_size);
	uLongf filled = size;
	char *room;

	if (!data || (type != ELFCOMPRESS_ZLIB && type != ELFCOMPRESS_ZSTD) ||
	    size > MAX(ALWAYS_BELIEVED, packed_size * MAX_RATIO))
		return -EBADMSG;
	room = buffer_reserve(out, size);
	if (!room)
		return -ENOMEM;
	if (type == ELFCOMPRESS_ZSTD)
		filled = ZSTD_decompress(room, size, data, packed_size);
	else if (uncompress((Bytef *)room, &filled, data, packed_size) != Z_OK)
		return -EBADMSG;
	if (filled != size)
		return -EBADMSG;
	buffer_resize(out, out->size + size);
	return 0;
}
