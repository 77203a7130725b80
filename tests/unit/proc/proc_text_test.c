/* The files of /proc/PID, as the kernel writes them, with the system calls as the judge. */
#include <criterion/criterion.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "proc/proc_file.h"
#include "proc/proc_maps.h"

static int describe(void *text, const struct map_entry *entry)
{
	buffer_printf(text, "%lx-%lx %lx %u:%u %lu <%s>\n", entry->start, entry->end, entry->offset,
		      major(entry->device), minor(entry->device), entry->inode, entry->path);
	return 0;
}

Test(proc_text, maps_give_the_executable_entries_and_pass_over_bad_lines)
{
	char text[] = "1000-2000 r--p 00000000 fe:00 12     /bin/data\n"
		      "2000-3000 r-xp 00001000 103:1a 12    /a  b/c\\012d\\e (deleted)\n"
		      "3000-4000 rwxp 00000000 00:00 0 \n"
		      "5000-4000 r-xp 00000000 00:00 0 \n"
		      "junk\n\n"
		      "6000-7000 r-x\n"
		      "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0  [vsyscall]";
	struct buffer found = { 0 };

	cr_assert_eq(proc_maps_parse(text, describe, &found), 0);
	cr_assert_str_eq(found.data, "2000-3000 1000 259:26 12 </a  b/c\nd\\e (deleted)>\n"
				     "3000-4000 0 0:0 0 <>\n"
				     "ffffffffff600000-ffffffffff601000 0 0:0 0 <[vsyscall]>\n");
	buffer_free(&found);
}

static int is_wanted(void *context, const struct map_entry *entry)
{
	const struct map_entry *wanted = context;

	return entry->start == wanted->start && entry->end == wanted->end &&
	       entry->offset == wanted->offset && entry->device == wanted->device &&
	       entry->inode == wanted->inode && !strcmp(entry->path, wanted->path);
}

Test(proc_text, a_real_mapping_is_read_back_whatever_its_name)
{
	int fd = memfd_create("a b\n1000-2000 r-xp", 0), page = getpagesize();
	uintptr_t start = (uintptr_t)mmap(NULL, page, PROT_EXEC, MAP_PRIVATE, fd, page);
	struct map_entry wanted = { start, start + page, page,
				    .path = "/memfd:a b\n1000-2000 r-xp (deleted)" };
	struct stat status;

	cr_assert_eq(fstat(fd, &status), 0);
	wanted.device = status.st_dev;
	wanted.inode = status.st_ino;
	cr_assert_eq(proc_maps_read(getpid(), is_wanted, &wanted), 1);
}

Test(proc_text, no_comm_passes_for_a_field)
{
	static const char *const comms[] = { ") Z 1 (", "\nTgid:\t1", "\nState:\tZ", "" };
	struct proc_status status;
	struct proc_stat stat;

	for (size_t i = 0; i < ARRAY_SIZE(comms); i++) {
		cr_assert_eq(prctl(PR_SET_NAME, comms[i]), 0);
		cr_assert(!proc_stat_read(gettid(), &stat) && !proc_status_read(gettid(), &status));
		cr_assert(stat.state == 'R');
		cr_assert_gt(stat.code_end, (uintptr_t)proc_stat_read);
		cr_assert(stat.code_end < stat.data_end && stat.data_end < stat.stack_start);
		cr_assert(status.state == 'R' && status.pid == getpid());
		cr_assert_eq(status.parent, getppid());
		cr_assert(status.inner_pid == getpid() && status.effective_uid == geteuid());
	}
}

static int count_amid_file(void *count, const struct map_entry *entry)
{
	*(int *)count += entry->is_amid_file;
	return 0;
}

static int copies_in(const char *above)
{
	char text[512];
	int count = 0;

	cr_assert_eq(text_format(text, sizeof(text), "1000-2000 r-xp 0 00:00 0 \n%s", above), 0);
	cr_assert_eq(proc_maps_parse(text, count_amid_file, &count), 0);
	return count;
}

Test(proc_text, only_code_below_the_rest_of_a_library_may_be_a_copy_of_its_text)
{
	cr_assert_eq(copies_in("2000-3000 r--p 2000 08:01 7 /a.so\n"
			       "3000-4000 rw-p 3000 08:01 7 /a.so\n"),
		     1);
	cr_assert_eq(copies_in("2000-3000 r-xp 0 08:01 7 /whole.so\n"
			       "3000-4000 rw-p 1000 08:01 7 /whole.so\n"),
		     0);
	cr_assert_eq(copies_in("2000-3000 r--p 5000 08:01 7 /data\n"), 0);
	cr_assert_eq(copies_in("2000-3000 rw-s 5000 08:01 7 /data\n"), 0);
}

Test(proc_text, a_stat_that_is_cut_short_is_refused)
{
	struct proc_stat stat;

	cr_assert_eq(proc_stat_parse("", &stat), -EBADMSG);
	cr_assert_eq(proc_stat_parse("1 (a", &stat), -EBADMSG);
	cr_assert_eq(proc_stat_parse("1 (a) S 0 1 1 0 -1 4194560", &stat), -EBADMSG);
}

Test(proc_text, status_gives_the_innermost_pid_and_the_effective_user)
{
	struct proc_status status;

	proc_status_parse("Name:\ta\nState:\tS (sleeping)\nTgid:\t812\nUid:\t1\t2\t3\t4\n"
			  "NStgid:\t812\t40\t7\nNSpid:\t813\t41\t8\n"
			  "voluntary_ctxt_switches:\t5\nnonvoluntary_ctxt_switches:\t6\n",
			  &status);
	cr_assert(status.state == 'S' && status.pid == 812 && status.inner_pid == 7);
	cr_assert(status.effective_uid == 2 && status.switches == 11);
	proc_status_parse("Name:\ta\nTgid:\t812\n", &status);
	cr_assert_eq(status.inner_pid, 812);
}

Test(proc_text, a_zombie_has_its_age)
{
	uint64_t before = clock_monotonic(), after, least, age;
	pid_t pid = fork();
	struct proc_stat stat;
	siginfo_t info;

	if (!pid)
		_exit(0);
	after = clock_monotonic();
	cr_assert(!waitid(P_PID, pid, &info, WEXITED | WNOWAIT) && !proc_stat_read(pid, &stat));
	least = clock_monotonic() - after;
	age = proc_stat_age(&stat);
	cr_assert(age >= least &&
		  age <= clock_monotonic() - before + SECOND / sysconf(_SC_CLK_TCK));
	cr_assert_eq(waitpid(pid, NULL, 0), pid);
	cr_assert_eq(proc_file_pid_of(pid), -ENOENT);
}
