/*
 * remap LIBRARY anonymous|shared|memfd|huge|altered: puts a copy of the library's text in the place
 * of the file's, as servers do to get huge pages. Then it calls take_turn() for each line of input.
 * `huge` needs text that starts a block of 2 MiB of its own. `altered` changes the copy's first
 * byte, which does not run again.
 */
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

struct text {
	const char *library;
	char *start, *end;
	size_t first_byte; /* of the segment, in its page */
};

static int find_text(struct dl_phdr_info *object, size_t size, void *context)
{
	struct text *text = context;

	(void)size;
	for (int i = 0; i < object->dlpi_phnum && !strcmp(object->dlpi_name, text->library); i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		size_t start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
			text->start = (char *)(start - start % getpagesize());
			text->first_byte = start % getpagesize();
			text->end = (char *)(start + segment->p_filesz);
		}
	}
	return 0;
}

static int replace(const struct text *text, const char *how)
{
	size_t size = text->end - text->start;
	int fd = strcmp(how, "memfd") != 0 ? -1 : memfd_create("text", 0);
	int sharing = fd >= 0 || !strcmp(how, "shared") ? MAP_SHARED : MAP_PRIVATE;
	int huge = strcmp(how, "huge") != 0 ? 0 : MAP_HUGETLB;
	char *copy = malloc(size);
	int failed = !copy || (fd >= 0 && ftruncate(fd, (off_t)size));

	if (!failed) {
		memcpy(copy, text->start, size);
		copy[text->first_byte] ^= strcmp(how, "altered") != 0 ? 0 : 1;
		failed = mmap(text->start, size, PROT_READ | PROT_WRITE,
			      sharing | huge | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0), fd,
			      0) == MAP_FAILED;
	}
	if (!failed)
		memcpy(text->start, copy, size);
	free(copy);
	__builtin___clear_cache(text->start, text->end);
	return failed || mprotect(text->start, huge ? 2 << 20 : size, PROT_READ | PROT_EXEC);
}

int main(int argc, char **argv)
{
	void *library = argc > 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
	void (*work)(long) = library ? dlsym(library, "take_turn") : NULL;
	struct text text = { .library = argv[1] };

	dl_iterate_phdr(find_text, &text);
	if (!work || !text.start || replace(&text, argv[2]))
		return 1;
	rendezvous("ready");
	do {
		work(200000);
		rendezvous("done");
	} while (!feof(stdin));
	_exit(0); /* an altered byte may be in the library's own code for the exit */
}
