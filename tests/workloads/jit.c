/*
 * Runs code that is in no ELF file, as a JIT does, and leaves its perf map to the test. The same
 * loop stands at 0x20000000, 0x20000100 and so on. With the argument "memfd" it is in a memfd.
 * It prints the address of its own in_file(), and then obeys lines:
 *
 *   run ADDRESS SECONDS   calls the code there, and prints "done"
 *   user UID              becomes that user, and prints "done"
 *   exec                  starts afresh, as the same process
 *
 * Variants: stripped
 */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

#define BASE 0x20000000
#define SIZE 0x1000
#define STEP 0x100

/* Keeps a frame pointer, and counts its argument down. */
#ifdef __aarch64__
static const uint32_t loop[] = {
	0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
	0x910003fd, /* mov x29, sp */
	0xf1000400, /* 1: subs x0, x0, #1 */
	0x54ffffe1, /* b.ne 1b */
	0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
	0xd65f03c0, /* ret */
};
#else
static const uint8_t loop[] = {
	0x55, /* push %rbp */
	0x48, 0x89, 0xe5, /* mov %rsp, %rbp */
	0x48, 0xff, 0xcf, /* 1: dec %rdi */
	0x75, 0xfb, /* jnz 1b */
	0x5d, /* pop %rbp */
	0xc3, /* ret */
};
#endif

static FRAME void in_file(long rounds)
{
	spin(rounds);
}

static FRAME void call_code(uintptr_t address, double seconds)
{
	void (*code)(long);

#ifdef __aarch64__
	/* There, a caller of JIT code needs a frame record, as in the distributions' programs. */
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
#endif
	memcpy(&code, &address, sizeof(code));
	FOR_CPU_SECONDS(seconds)
		code(2000000);
}

static int make_code(int fd)
{
	int flags = MAP_FIXED_NOREPLACE | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);
	char *code = mmap((void *)BASE, SIZE, PROT_READ | PROT_WRITE, flags, fd, 0);

	if (code == MAP_FAILED || (fd >= 0 && ftruncate(fd, SIZE)))
		return -1;
	for (size_t offset = 0; offset < SIZE; offset += STEP)
		memcpy(code + offset, loop, sizeof(loop));
	__builtin___clear_cache(code, code + SIZE);
	return mprotect(code, SIZE, PROT_READ | PROT_EXEC);
}

static int obey(const char *line, char **argv)
{
	char *rest;
	uintptr_t number = strtoull(line + strcspn(line, " "), &rest, 0);

	if (line[0] == 'e')
		return execv(argv[0], argv);
	if (line[0] == 'u')
		return setuid(number);
	call_code(number, strtod(rest, NULL));
	return 0;
}

int main(int argc, char **argv)
{
	char line[128];

	if (setvbuf(stdout, NULL, _IOLBF, 0) || make_code(argc > 1 ? memfd_create("code", 0) : -1))
		return 1;
	printf("%#lx\n", (unsigned long)in_file);
	while (fgets(line, sizeof(line), stdin))
		if (obey(line, argv) || puts("done") < 0)
			return 1;
	return 0;
}
