#include "binary/elf/elf_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "binary/compression.h"

#define MAX_SEGMENTS 1024
#define CHUNK_RECORDS 2048

static bool holds(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	return offset <= file->size && size <= file->size - offset;
}

static int list_segments(struct elf_file *file)
{
	for (int i = 0; i < MIN(file->header.e_phnum, MAX_SEGMENTS); i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(file->elf, i, &segment)) {
			file->damaged = true;
			break;
		}
		if (array_push(&file->segments, segment))
			return -ENOMEM;
	}
	return 0;
}

static int list_sections(struct elf_file *file)
{
	size_t count, names;

	if (elf_getshdrnum(file->elf, &count) || elf_getshdrstrndx(file->elf, &names))
		count = 0;
	for (size_t i = 0; i < count; i++) {
		struct elf_section section;

		if (!gelf_getshdr(elf_getscn(file->elf, i), &section.header))
			break;
		section.name = elf_strptr(file->elf, names, section.header.sh_name);
		if (!section.name)
			section.name = "";
		if (array_push(&file->sections, section))
			return -ENOMEM;
	}
	if (file->header.e_shoff && file->sections.count < file->header.e_shnum)
		file->damaged = true;
	return 0;
}

static int read_headers(struct elf_file *file)
{
	int err = -ENOEXEC;

	if (file->elf && gelf_getehdr(file->elf, &file->header) &&
	    file->header.e_ident[EI_DATA] == ELFDATA2LSB)
		err = list_segments(file);
	if (!err)
		err = list_sections(file);
	if (err)
		elf_file_close(file);
	return err;
}

int elf_file_open(struct elf_file *file, int fd)
{
	struct stat status;

	*file = (struct elf_file){ .fd = fd };
	if (fstat(fd, &status))
		return -errno;
	elf_version(EV_CURRENT);
	file->size = status.st_size;
	file->elf = elf_begin(fd, ELF_C_READ, NULL);
	return read_headers(file);
}

int elf_file_open_image(struct elf_file *file, char *image, size_t size)
{
	elf_version(EV_CURRENT);
	*file = (struct elf_file){ .elf = elf_memory(image, size), .image = image, .size = size };
	return read_headers(file);
}

void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
	file->elf = NULL;
	array_free(&file->segments);
	array_free(&file->sections);
}

size_t elf_file_word_size(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
}

const GElf_Shdr *elf_file_section_at(const struct elf_file *file, size_t number)
{
	const GElf_Shdr *section =
		number < file->sections.count ? &file->sections.items[number].header : NULL;

	return section && section->sh_type != SHT_NOBITS && section->sh_type != SHT_NULL ? section :
											   NULL;
}

const GElf_Shdr *elf_file_section_named(const struct elf_file *file, const char *name)
{
	for (size_t i = 0; i < file->sections.count; i++)
		if (!strcmp(file->sections.items[i].name, name))
			return elf_file_section_at(file, i);
	return NULL;
}

const GElf_Shdr *elf_file_section_of_type(const struct elf_file *file, unsigned int type)
{
	for (size_t i = 0; i < file->sections.count; i++)
		if (file->sections.items[i].header.sh_type == type)
			return &file->sections.items[i].header;
	return NULL;
}

const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address)
{
	for (size_t i = 0; i < file->segments.count; i++) {
		const GElf_Phdr *segment = &file->segments.items[i];

		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
			return segment;
	}
	return NULL;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
	return elf_file_section_named(file, ".debug_info") ||
	       elf_file_section_named(file, ".zdebug_info");
}

static int append(struct elf_file *file, uint64_t offset, uint64_t size, struct buffer *out)
{
	char *room;

	if (!holds(file, offset, size))
		return -EBADMSG;
	room = buffer_reserve(out, size);
	if (!room)
		return -ENOMEM;
	if (file->image)
		memcpy(room, file->image + offset, size);
	/* One call reads at most 2 GiB. */
	for (uint64_t done = 0; !file->image && done < size;) {
		ssize_t got = pread(file->fd, room + done, size - done, (off_t)(offset + done));

		if (got <= 0)
			return -EBADMSG;
		done += got;
	}
	buffer_resize(out, out->size + size);
	return 0;
}

int elf_file_append_section(struct elf_file *file, const GElf_Shdr *section, struct buffer *out)
{
	struct buffer packed = { 0 };
	int err;

	if (!compression_is_used(section, ((const struct elf_section *)section)->name))
		return append(file, section->sh_offset, section->sh_size, out);
	err = append(file, section->sh_offset, section->sh_size, &packed);
	if (!err)
		err = compression_unpack(file->elf, section, reader_of(packed.data, packed.size),
					 out);
	buffer_free(&packed);
	return err;
}

static struct reader reader_after(struct elf_file *file, int err, const struct buffer *bytes)
{
	file->damaged |= err != 0;
	return err ? (struct reader){ .failed = true } : reader_of(bytes->data, bytes->size);
}

struct reader elf_file_read(struct elf_file *file, uint64_t offset, uint64_t size,
			    struct buffer *out)
{
	buffer_resize(out, 0);
	return reader_after(file, append(file, offset, size, out), out);
}

struct reader elf_file_read_section(struct elf_file *file, const GElf_Shdr *section,
				    struct buffer *out)
{
	if (!section)
		return (struct reader){ .failed = true };
	buffer_resize(out, 0);
	return reader_after(file, elf_file_append_section(file, section, out), out);
}

bool elf_records_next(struct elf_records *records, struct reader *record)
{
	if (!reader_left(&records->rest) && records->count) {
		uint64_t count = MIN(records->count, CHUNK_RECORDS);

		records->rest = elf_file_read(records->file, records->offset,
					      count * records->record_size, &records->chunk);
		records->offset += count * records->record_size;
		records->count -= count;
	}
	*record = reader_slice(&records->rest, records->record_size);
	return !record->failed;
}
