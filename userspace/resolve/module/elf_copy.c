/* This runs with privileges, so it reads no more of the file's structure than its section table. */
#include "resolve/module/elf_copy.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/file_copy.h"
#include "base/text.h"

#define MAX_SECTIONS 256

static bool is_needless(const char *name, enum elf_copy_extent extent, bool is_go)
{
	if (text_starts_with(name, ".debug_") || text_starts_with(name, ".zdebug_"))
		return extent == ELF_COPY_FOR_NAMES && !text_ends_with(name, "debug_frame");
	/* Go has its inlined calls there. */
	if (!strcmp(name, ".rodata"))
		return !is_go || extent == ELF_COPY_FOR_NAMES;
	return text_ends_with(name, "_fatbin"); /* code for GPUs */
}

/* Returns how many sections there are, or 0 if the file is odd in any way. */
static size_t read_sections(int fd, Elf64_Shdr *sections, char *names, size_t names_size)
{
	Elf64_Ehdr header;
	ssize_t size;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_shnum > MAX_SECTIONS ||
	    header.e_shstrndx >= header.e_shnum)
		return 0;
	size = (ssize_t)(header.e_shnum * sizeof(*sections));
	if (pread(fd, sections, size, (off_t)header.e_shoff) != size ||
	    pread(fd, names, names_size - 1, (off_t)sections[header.e_shstrndx].sh_offset) < 0)
		return 0;
	return header.e_shnum;
}

/* Lists all of the file but its needless sections. Returns the number of spans. */
static size_t list_spans(int fd, uint64_t size, enum elf_copy_extent extent,
			 struct file_span *spans)
{
	Elf64_Shdr sections[MAX_SECTIONS];
	char names[8 * KIB] = "";
	size_t count =
		extent == ELF_COPY_WHOLE ? 0 : read_sections(fd, sections, names, sizeof(names));
	bool is_go = memmem(names, sizeof(names), ".go.build", strlen(".go.build"));
	struct file_span *last = spans;

	*last = (struct file_span){ 0, size };
	for (const Elf64_Shdr *section = sections; section < sections + count; section++) {
		if (section->sh_type != SHT_PROGBITS || (section->sh_flags & SHF_EXECINSTR) ||
		    section->sh_offset < last->start || section->sh_offset > size ||
		    section->sh_size > size - section->sh_offset ||
		    section->sh_name >= sizeof(names) ||
		    !is_needless(names + section->sh_name, extent, is_go))
			continue;
		last++->end = section->sh_offset;
		*last = (struct file_span){ section->sh_offset + section->sh_size, size };
	}
	return last - spans + 1;
}

int elf_copy(int *fd, const struct file_identity *identity, enum elf_copy_extent extent,
	     struct elf_copy_budget *budget)
{
	struct file_span spans[MAX_SECTIONS + 1];
	size_t count = list_spans(*fd, identity->size, extent, spans);
	uint64_t bytes = 0;
	struct rlimit limit;
	struct stat status;
	int copy;

	for (size_t i = 0; i < count; i++)
		bytes += spans[i].end - spans[i].start;
	if (bytes > budget->bytes || getrlimit(RLIMIT_FSIZE, &limit) ||
	    identity->size > limit.rlim_cur)
		return -E2BIG;
	if (fstat(*fd, &status) || !file_identity_is_of(identity, &status)) {
		file_close(fd);
		return -ESTALE;
	}
	budget->bytes -= bytes;
	copy = file_copy(*fd, &status, spans, count, budget->deadline);
	*fd = MAX(copy, -1);
	return MIN(copy, 0);
}
