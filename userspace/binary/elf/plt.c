#include "binary/elf/plt.h"

#include <errno.h>

#define X86_ENDBR64 "\xf3\x0f\x1e\xfa"
#define X86_BND "\xf2"
#define X86_JUMP_THROUGH "\xff\x25"
#define X86_MOVE_TO_R11D "\x41\xbb"
#define X86_PUSH "\x68"
#define X86_SHORT_NOP "\x66\x90"
#define X86_STUB_SIZE 16
#define X86_SHORT_STUB_SIZE 8

#define ARM64_BTI_C 0xd503245f
#define ARM64_BR_X17 0xd61f0220
#define ARM64_IS_ADRP_X16(word) (((word)&0x9f00001f) == 0x90000010)
#define ARM64_IS_LDR_X17_X16(word) (((word)&0xffc003ff) == 0xf9400211)

/* A stub jumps through a slot of the GOT, and the relocation of that slot tells where to. */
struct stub {
	uint64_t slot, start;
	uint32_t size;
};

struct stubs {
	struct symbol_set *set;
	struct elf_symbols *dynamic;
	ARRAY(struct stub) list;
	size_t named;
};

static void add_stub(struct stubs *stubs, uint64_t slot, uint64_t start, uint32_t size)
{
	if (array_push(&stubs->list, (struct stub){ slot, start, size }))
		stubs->set->error = -ENOMEM;
}

/* Steps over an instruction's opcode if it comes next. */
static bool take(struct reader *code, const char *opcode)
{
	struct reader ahead = *code;
	const void *bytes = reader_bytes(&ahead, strlen(opcode));

	if (!bytes || memcmp(bytes, opcode, strlen(opcode)) != 0)
		return false;
	*code = ahead;
	return true;
}

/* With indirect branch tracking, a stub in .plt has only the number of its relocation. */
static uint64_t slot_of_relocation(struct elf_file *file, uint64_t number)
{
	const GElf_Shdr *table = elf_file_section_named(file, ".rela.plt");
	struct buffer bytes = { 0 };
	struct reader record;
	uint64_t slot;

	if (!table || number >= table->sh_size / sizeof(Elf64_Rela))
		return 0;
	record = elf_file_read(file, table->sh_offset + number * sizeof(Elf64_Rela),
			       sizeof(Elf64_Rela), &bytes);
	slot = reader_u64(&record);
	buffer_free(&bytes);
	return slot;
}

static void decode_x86_64(struct stubs *stubs, struct reader section, uint64_t address)
{
	while (reader_left(&section)) {
		uint64_t start = address + section.position, slot = 0;
		uint32_t size = X86_STUB_SIZE;
		struct reader code = section;

		take(&code, X86_ENDBR64);
		if (take(&code, X86_MOVE_TO_R11D))
			reader_bytes(&code, sizeof(uint32_t));
		take(&code, X86_BND);
		if (take(&code, X86_JUMP_THROUGH)) {
			int32_t distance = (int32_t)reader_u32(&code);

			slot = address + code.position + distance;
			if (take(&code, X86_SHORT_NOP) &&
			    code.position - section.position == X86_SHORT_STUB_SIZE)
				size = X86_SHORT_STUB_SIZE;
		} else if (take(&code, X86_PUSH)) {
			slot = slot_of_relocation(stubs->dynamic->file, reader_u32(&code));
		}
		if (reader_bytes(&section, size) && slot)
			add_stub(stubs, slot, start, size);
	}
}

static uint64_t page_of_adrp(uint32_t word, uint64_t address)
{
	uint64_t pages = (word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3), sign = 1 << 20;

	return (address & ~0xfffULL) + (((pages ^ sign) - sign) << 12);
}

/* A stub is [bti c] adrp x16; ldr x17, [x16, #offset]; ...; br x17. */
static void decode_arm64(struct stubs *stubs, struct reader section, uint64_t address)
{
	uint64_t start = 0, page = 0, slot = 0;

	for (uint32_t before = 0, word; reader_left(&section); before = word, address += 4) {
		word = reader_u32(&section);
		if (ARM64_IS_ADRP_X16(word)) {
			start = before == ARM64_BTI_C ? address - 4 : address;
			page = page_of_adrp(word, address);
		} else if (ARM64_IS_LDR_X17_X16(word) && ARM64_IS_ADRP_X16(before)) {
			slot = page + (word >> 10 & 0xfff) * sizeof(uint64_t);
		} else if (word == ARM64_BR_X17 && slot) {
			add_stub(stubs, slot, start, address + 4 - start);
			slot = 0;
		}
	}
}

static void find_stubs(struct stubs *stubs, struct elf_file *file)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	struct buffer bytes = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const GElf_Shdr *section = elf_file_section_named(file, names[i]);
		struct reader code = elf_file_read_section(file, section, &bytes);

		if (section && file->header.e_machine == EM_X86_64)
			decode_x86_64(stubs, code, section->sh_addr);
		if (section && file->header.e_machine == EM_AARCH64)
			decode_arm64(stubs, code, section->sh_addr);
	}
	buffer_free(&bytes);
}

static int compare_stubs(const void *left, const void *right)
{
	return COMPARE(((const struct stub *)left)->slot, ((const struct stub *)right)->slot);
}

static const char *target_of(struct stubs *stubs, uint64_t info, uint64_t addend)
{
	if (ELF64_R_TYPE(info) == R_X86_64_IRELATIVE || ELF64_R_TYPE(info) == R_AARCH64_IRELATIVE)
		return symbol_set_resolver_at(stubs->set, addend);
	return elf_symbols_name_at(stubs->dynamic, ELF64_R_SYM(info));
}

static void apply_relocation(struct stubs *stubs, struct reader *record)
{
	struct stub key = { .slot = reader_u64(record) }, *end, *stub;
	uint64_t info = reader_u64(record), addend = reader_u64(record);
	const char *name;

	if (key.slot < stubs->list.items[0].slot)
		return;
	stub = bsearch(&key, stubs->list.items, stubs->list.count, sizeof(key), compare_stubs);
	if (!stub || !stub->size)
		return;
	name = target_of(stubs, info, addend);
	while (stub > stubs->list.items && stub[-1].slot == key.slot)
		stub--;
	for (end = stubs->list.items + stubs->list.count; stub < end && stub->slot == key.slot;
	     stub++) {
		if (name)
			symbol_set_add_fallback(stubs->set, stub->start, stub->size, name, "@plt");
		stub->size = 0;
		stubs->named++;
	}
}

static void apply_relocations(struct stubs *stubs, struct elf_file *file, const GElf_Shdr *table)
{
	struct elf_records records = { .file = file,
				       .offset = table->sh_offset,
				       .count = table->sh_size / sizeof(Elf64_Rela),
				       .record_size = sizeof(Elf64_Rela) };
	struct reader record;

	while (stubs->named < stubs->list.count && elf_records_next(&records, &record))
		apply_relocation(stubs, &record);
	buffer_free(&records.chunk);
}

void plt_add_stubs(struct symbol_set *set, struct elf_symbols *dynamic)
{
	struct stubs stubs = { .set = set, .dynamic = dynamic };
	struct elf_file *file = dynamic->file;

	if (elf_file_word_size(file) != sizeof(uint64_t))
		return;
	find_stubs(&stubs, file);
	array_sort(&stubs.list, compare_stubs);
	/* Backwards, since .rela.plt comes after .rela.dyn, which is long and often not needed. */
	for (size_t i = file->sections.count; i-- > 0;) {
		const GElf_Shdr *section = &file->sections.items[i].header;

		if (section->sh_type == SHT_RELA && (section->sh_flags & SHF_ALLOC))
			apply_relocations(&stubs, file, section);
	}
	array_free(&stubs.list);
}
