#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <libelf.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/worker/sandbox.h"

static int run_with(int (*run)(void *), int *fds, size_t fd_count)
{
	return sandbox_run(&(struct sandbox_job){ .run = run,
						  .context = fds,
						  .fds = fds,
						  .fd_count = fd_count,
						  .max_memory = 64 * MIB,
						  .max_cpu_time = SECOND,
						  .max_output = KIB });
}

static int write_to_both(void *context)
{
	const int *fds = context;

	return file_write_all(fds[0], "kept", 4) ? -EIO : file_write_all(fds[1], "x", 1);
}

Test(sandbox, keeps_only_the_descriptors_given)
{
	int fds[] = { memfd_create("kept", 0), memfd_create("other", 0) };

	cr_assert_eq(run_with(write_to_both, fds, 1), -EBADF);
	cr_assert_eq(lseek(fds[0], 0, SEEK_END), 4);
	cr_assert_eq(run_with(write_to_both, fds, 2), 0);
}

static int reach_out(void *context)
{
	(void)context;
	if (open("/dev/null", O_RDONLY) >= 0 || socket(AF_UNIX, SOCK_STREAM, 0) >= 0 || !kill(0, 0))
		return 0;
	return -errno;
}

Test(sandbox, refuses_files_sockets_and_signals)
{
	cr_assert_eq(run_with(reach_out, NULL, 0), -EPERM);
}

static int count_sections(void *context)
{
	Elf *elf = elf_version(EV_CURRENT) ? elf_begin(*(int *)context, ELF_C_READ, NULL) : NULL;
	size_t count = 0;

	return elf && !elf_getshdrnum(elf, &count) && count > 10 ? 0 : -ENOEXEC;
}

Test(sandbox, lets_libelf_read_a_file)
{
	int fd = open("/proc/self/exe", O_RDONLY);

	cr_assert_eq(run_with(count_sections, &fd, 1), 0);
}

static int spin(void *context)
{
	for (volatile bool on = true; on;)
		(void)context;
	return 0;
}

static int map_too_much(void *context)
{
	void *memory = mmap(context, 128 * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? -errno : 0;
}

static int write_too_much(void *context)
{
	static const char zeroes[2 * KIB];

	return file_write_all(*(int *)context, zeroes, sizeof(zeroes));
}

static int crash(void *context)
{
	(void)context;
	__builtin_trap();
}

Test(sandbox, tells_each_limit_and_a_crash_apart)
{
	int fd = memfd_create("output", 0);

	cr_assert_eq(run_with(spin, NULL, 0), -ETIMEDOUT);
	cr_assert_eq(run_with(map_too_much, NULL, 0), -ENOMEM);
	cr_assert_eq(run_with(write_too_much, &fd, 1), -EFBIG);
	cr_assert_eq(run_with(crash, NULL, 0), -EFAULT);
}

static int greet_and_wait(void *context)
{
	char byte;

	if (file_write_all(*(int *)context, "!", 1))
		return -EIO;
	return read(*(int *)context, &byte, 1) < 0 ? -errno : 0;
}

/* The kernel tells who wrote to the socket. */
static pid_t await_greeting(int socket)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))], byte;
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	struct ucred sender;

	cr_assert_eq(recvmsg(socket, &message, 0), 1);
	memcpy(&sender, control + CMSG_LEN(0), sizeof(sender));
	return sender.pid;
}

Test(sandbox, has_no_privileges_and_dies_with_its_parent)
{
	struct buffer status = { 0 };
	char path[64];
	int pair[2];
	pid_t parent;

	cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
	cr_assert_eq(setsockopt(pair[0], SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)), 0);
	parent = fork();
	if (parent == 0)
		_exit(run_with(greet_and_wait, &pair[1], 1));
	close(pair[1]);
	cr_assert_eq(text_format(path, sizeof(path), "/proc/%d/status", await_greeting(pair[0])),
		     0);
	cr_assert_eq(file_read(path, MIB, &status), 0);
	cr_assert_not_null(strstr(status.data, "CapPrm:\t0000000000000000"));
	cr_assert_not_null(strstr(status.data, "CapAmb:\t0000000000000000"));
	cr_assert_not_null(strstr(status.data, "NoNewPrivs:\t1"));
	cr_assert_not_null(strstr(status.data, "Seccomp:\t2"));
	cr_assert_null(strstr(status.data, "Uid:\t0"));

	kill(parent, SIGKILL);
	waitpid(parent, NULL, 0);
	cr_assert_eq(read(pair[0], path, 1), 0);
	buffer_free(&status);
}
