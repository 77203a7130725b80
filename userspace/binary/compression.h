/* Compressed ELF sections: zlib or zstd under SHF_COMPRESSED, and GNU's older .zdebug_* form. */
#pragma once

#include <gelf.h>

#include "base/buffer.h"
#include "base/reader.h"

bool compression_is_used(const GElf_Shdr *section, const char *name);

/*
 * Appends the contents of a compressed section of `elf`, given its bytes in the file.
 * Returns 0, -ENOMEM, or -EBADMSG if it is damaged or would grow beyond belief.
 */
int compression_unpack(Elf *elf, const GElf_Shdr *section, struct reader packed,
		       struct buffer *out);
