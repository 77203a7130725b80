/* A copy gives the index that its file gives, and is never one of a file that has changed. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file_copy.h"
#include "base/worker/memory_file.h"
#include "binary/elf/indexer.h"
#include "resolve/module/elf_copy.h"
#include "tests/unit/sample_files.h"

#define CONSTANTS (3 * MIB)

static struct file_identity identity;
static int fd;

static void open_program(void)
{
	sample_folder_enter();
	sample_write("a.c", "const char constants[3 << 20] = { 1 };\n"
			    "int main(int n, char **v) { return constants[n]; }\n");
	sample_run("cc -g -fno-asynchronous-unwind-tables a.c -o a");
	fd = open("a", O_RDONLY);
	cr_assert_eq(file_identity_read(fd, &identity), 0);
}

TestSuite(elf_copy, .init = open_program, .fini = sample_folder_leave);

static struct memory_file index_of(int file, bool lines)
{
	struct index_inputs inputs = { .fd = file, .debug_fd = -1, .alt_fd = -1, .lines = lines };
	int index = indexer_build(&inputs);
	struct memory_file bytes;

	cr_assert_eq(memory_file_map(index, &bytes), 0);
	close(index);
	return bytes;
}

Test(elf_copy, gives_the_same_index_without_the_constants)
{
	for (int lines = 0; lines < 2; lines++) {
		struct elf_copy_budget room = { ELF_COPY_MAX_BYTES, NEVER };
		int copy = dup(fd);
		struct memory_file wanted = index_of(fd, lines), got;

		cr_assert_eq(elf_copy(&copy, &identity,
				      lines ? ELF_COPY_FOR_LINES : ELF_COPY_FOR_NAMES, &room),
			     0);
		cr_assert_leq(ELF_COPY_MAX_BYTES - room.bytes, identity.size - CONSTANTS);
		got = index_of(copy, lines);
		cr_assert_eq(got.size, wanted.size);
		cr_assert_arr_eq(got.data, wanted.data, wanted.size);
		memory_file_unmap(&got);
		memory_file_unmap(&wanted);
		close(copy);
	}
}

Test(elf_copy, leaves_a_file_open_that_there_is_no_room_for)
{
	struct elf_copy_budget room = { CONSTANTS, NEVER };
	int kept = fd;

	cr_assert_eq(elf_copy(&fd, &identity, ELF_COPY_WHOLE, &room), -E2BIG);
	cr_assert(fd == kept && fcntl(fd, F_GETFD) >= 0);
}

Test(elf_copy, refuses_a_file_that_has_changed)
{
	struct elf_copy_budget room = { ELF_COPY_MAX_BYTES, NEVER };

	sample_run("echo >>a");
	cr_assert_eq(elf_copy(&fd, &identity, ELF_COPY_WHOLE, &room), -ESTALE);
	cr_assert_eq(fd, -1);
}

Test(elf_copy, gives_up_at_its_deadline)
{
	struct elf_copy_budget room = { ELF_COPY_MAX_BYTES, clock_monotonic() };

	cr_assert_eq(elf_copy(&fd, &identity, ELF_COPY_WHOLE, &room), -ETIME);
}

Test(elf_copy, copies_more_than_its_pipes_hold_at_once)
{
	struct file_span all = { 0 };
	struct stat status;
	int large, copy;

	sample_run("seq 9000000 >large");
	large = open("large", O_RDONLY);
	cr_assert(!fstat(large, &status) && status.st_size > (off_t)(64 * MIB));
	all.end = status.st_size;
	copy = file_copy(large, &status, &all, 1, NEVER);
	cr_assert_geq(copy, 0);
	sample_run("cmp large /proc/%d/fd/%d", getpid(), copy);
}
