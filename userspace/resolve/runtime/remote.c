#include "resolve/runtime/remote.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "base/macros.h"

#define PAGE (4 * KIB)
#define MAX_SEGMENTS 64
#define MAX_DYNAMIC_TAGS 512
#define MAX_CHAIN 256

/* lld moves each segment up by a page, of up to 64 KiB, from where its offset would put it. */
#define MAX_SHIFT (128 * KIB)

static int read_process(const struct remote *remote, void *out, size_t size, uint64_t address)
{
	struct iovec here = { out, size }, there = { (void *)(uintptr_t)address, size };
	ssize_t got = process_vm_readv(remote->tid, &here, 1, &there, 1, 0);

	if (got < 0)
		return -errno;
	return (size_t)got == size ? 0 : -EFAULT;
}

struct remote remote_of(pid_t tid)
{
	return (struct remote){ .read = read_process, .tid = tid };
}

bool remote_read(struct remote *remote, void *out, size_t size, uint64_t address)
{
	int err = remote->read(remote, out, size, address);

	if (err)
		memset(out, 0, size);
	remote->error = remote->error ?: err;
	return !err;
}

static bool read_dynamic(struct remote_file *file, const Elf64_Phdr *segment)
{
	Elf64_Dyn tags[MAX_DYNAMIC_TAGS];
	size_t count = MIN(segment->p_filesz / sizeof(*tags), ARRAY_SIZE(tags));

	remote_read(file->remote, tags, count * sizeof(*tags), file->bias + segment->p_vaddr);
	for (const Elf64_Dyn *tag = tags; tag < tags + count && tag->d_tag != DT_NULL; tag++) {
		/* glibc relocates these, and musl does not. */
		uint64_t address =
			tag->d_un.d_ptr + (tag->d_un.d_ptr < file->start ? file->bias : 0);

		if (tag->d_tag == DT_SYMTAB)
			file->symbols = address;
		else if (tag->d_tag == DT_STRTAB)
			file->names = address;
		else if (tag->d_tag == DT_GNU_HASH)
			file->hashes = address;
	}
	return file->symbols && file->names;
}

/* Whether the header at file->start is of the file whose code that mapping holds. */
static bool read_headers(struct remote_file *file, const struct map_entry *code)
{
	Elf64_Phdr segments[MAX_SEGMENTS];
	const Elf64_Phdr *dynamic = NULL;
	bool has_code = false;
	Elf64_Ehdr header;

	remote_read(file->remote, &header, sizeof(header), file->start);
	if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > MAX_SEGMENTS ||
	    !remote_read(file->remote, segments, header.e_phnum * sizeof(*segments),
			 file->start + header.e_phoff))
		return false;
	for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
		if (segment->p_type == PT_DYNAMIC)
			dynamic = segment;
		if (segment->p_type != PT_LOAD)
			continue;
		if (!file->end)
			file->bias = file->start - (segment->p_vaddr - segment->p_offset);
		file->end = file->bias + segment->p_vaddr + segment->p_memsz;
		has_code |= (segment->p_flags & PF_X) &&
			    file->bias + segment->p_vaddr - segment->p_offset ==
				    code->start - code->offset;
	}
	return has_code && (!dynamic || read_dynamic(file, dynamic));
}

bool remote_file_open(struct remote_file *file, struct remote *remote, const struct map_entry *code)
{
	for (uint64_t shift = 0; shift <= MAX_SHIFT && (!remote->error || remote->error == -EFAULT);
	     shift += PAGE) {
		remote->error = 0;
		*file = (struct remote_file){ remote, .start = code->start - code->offset - shift };
		if (read_headers(file, code))
			return true;
	}
	return false;
}

/* The address of the symbol with that number, if it has that name and is defined; else 0. */
static uint64_t match_symbol(const struct remote_file *file, uint64_t number, const char *name)
{
	char found[REMOTE_SYMBOL_SIZE] = "";
	Elf64_Sym symbol;

	remote_read(file->remote, &symbol, sizeof(symbol), file->symbols + number * sizeof(symbol));
	remote_read(file->remote, found, MIN(strlen(name) + 1, sizeof(found) - 1),
		    file->names + symbol.st_name);
	return symbol.st_shndx && !strcmp(found, name) ? file->bias + symbol.st_value : 0;
}

uint64_t remote_file_find(const struct remote_file *file, const char *name)
{
	struct {
		uint32_t bucket_count, first_symbol, filter_words, filter_shift;
	} table = { 0 };
	uint32_t hash = 5381, number, link = 0;
	uint64_t buckets, address = 0;

	if (file->hashes)
		remote_read(file->remote, &table, sizeof(table), file->hashes);
	if (!table.bucket_count)
		return 0;
	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (unsigned char)*letter;
	buckets = file->hashes + sizeof(table) + 8ULL * table.filter_words;
	remote_read(file->remote, &number, 4, buckets + 4ULL * (hash % table.bucket_count));
	/* The links of a chain are its symbols' hashes, and the last one is odd. */
	for (int i = 0; number && !address && !(link & 1) && i < MAX_CHAIN; i++, number++) {
		remote_read(
			file->remote, &link, 4,
			buckets + 4 * ((uint64_t)table.bucket_count + number - table.first_symbol));
		if ((link | 1) == (hash | 1))
			address = match_symbol(file, number, name);
	}
	return address;
}
