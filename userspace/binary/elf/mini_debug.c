#include "binary/elf/mini_debug.h"

#include <lzma.h>

#define MAX_IMAGE_SIZE (256 * MIB)
#define MAX_DECODER_MEMORY (128 * MIB)
#define STEP (64 * KIB)

static bool unpack(const struct reader *packed, struct buffer *image)
{
	lzma_stream stream = { .next_in = packed->data, .avail_in = packed->size };
	lzma_ret status = lzma_stream_decoder(&stream, MAX_DECODER_MEMORY, 0);

	while (status == LZMA_OK && image->size < MAX_IMAGE_SIZE &&
	       (stream.next_out = (uint8_t *)buffer_reserve(image, STEP))) {
		stream.avail_out = STEP;
		status = lzma_code(&stream, LZMA_FINISH);
		buffer_resize(image, stream.total_out);
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

void mini_debug_open(struct elf_file *file, struct elf_file *mini, struct buffer *image)
{
	const GElf_Shdr *section = elf_file_section_named(file, ".gnu_debugdata");
	struct buffer bytes = { 0 };
	struct reader packed = elf_file_read_section(file, section, &bytes);

	if (section &&
	    (!unpack(&packed, image) || elf_file_open_image(mini, image->data, image->size)))
		file->damaged = true;
	buffer_free(&bytes);
}
