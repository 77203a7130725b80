#include "binary/vdso.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/symbol_set.h"

/* A jump, with at most a landing pad and the making and unmaking of a frame before it. */
#define MAX_WRAPPER_SIZE 16

#define X86_JUMP 0xe9
#define X86_JUMP_SIZE 5
#define ARM64_IS_BRANCH(word) ((word) >> 26 == 5)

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

/* Where the last instruction of some code that ends at `end` jumps to, or 0. */
static uint64_t jump_target(unsigned int machine, struct reader code, uint64_t end)
{
	uint32_t word;

	if (machine == EM_X86_64) {
		reader_seek(&code, code.size - X86_JUMP_SIZE);
		return reader_u8(&code) == X86_JUMP ? end + (int32_t)reader_u32(&code) : 0;
	}
	reader_seek(&code, code.size - sizeof(word));
	word = reader_u32(&code);
	return ARM64_IS_BRANCH(word) ? end - sizeof(word) + (int32_t)(word << 6) / 16 : 0;
}

void vdso_name_jump_targets(struct symbol_set *set, struct elf_file *file,
			    struct unwind_table *unwind)
{
	struct buffer bytes = { 0 };

	for (size_t i = 0, count = set->functions.count; i < count; i++) {
		struct symbol wrapper = set->functions.items[i];
		const GElf_Phdr *segment = elf_file_segment_at(file, wrapper.start);
		struct reader code;
		uint64_t target;

		if (!segment || wrapper.size > MAX_WRAPPER_SIZE ||
		    !(text_starts_with(wrapper.name, "__vdso_") ||
		      text_starts_with(wrapper.name, "__kernel_")))
			continue;
		code = elf_file_read(file, wrapper.start - segment->p_vaddr + segment->p_offset,
				     wrapper.size, &bytes);
		target = jump_target(file->header.e_machine, code, wrapper.start + wrapper.size);
		array_for_each(entry, &unwind->entries)
			if (unwind->base + entry->start == target)
				symbol_set_add_fallback(set, target, entry->size, wrapper.name, "");
	}
	buffer_free(&bytes);
}
