/* Kinds of wait, on stacks as folded text has them, and the table of stalls. */
#include "profile/wait_kind.h"
#include "tests/unit/format_fixture.h"

#define CALL ";entry_SYSCALL_64_after_hwframe;do_syscall_64;"
#define FUTEX CALL "__x64_sys_futex;futex_wait;schedule"
#define POLL ";__poll" CALL "__x64_sys_poll;do_sys_poll;schedule"

static void expect_kind(const char *stack, const char *label, const char *expected)
{
	char text[512];
	struct wait_judge judge;
	struct profile *profile;
	const uint32_t *frames;
	size_t depth;

	cr_assert_lt(snprintf(text, sizeof(text), "app;%s 1\n", stack), (int)sizeof(text));
	judge = (struct wait_judge){ .profile = profile = fixture_read(text, PROFILE_OFFCPU) };
	frames = profile_stack(profile, profile_samples(profile, &depth)->stack, &depth);
	cr_expect_str_eq(
		wait_kind_name(wait_kind_of(&judge, frames, depth, fixture_string(profile, label))),
		expected, "%s", stack);
	wait_judge_free(&judge);
	profile_free(profile);
}

Test(wait_kind, waits_for_work_are_idle)
{
	expect_kind("main;epoll_wait" CALL "do_epoll_wait;schedule", "", "idle");
	expect_kind("main;accept" CALL "inet_accept;inet_csk_accept;schedule", "", "idle");
	expect_kind("main" POLL, "", "idle");
	expect_kind("main;pthread_cond_wait" FUTEX, "", "idle");
	expect_kind("main;libc.so.6@0x10" FUTEX, "join", "idle");
	expect_kind("runtime.stopm;runtime.notesleep;runtime.futex" FUTEX, "", "idle");
	expect_kind("ret_from_fork;kthread;worker_thread;schedule", "", "idle");
	expect_kind("main;wait;el0t_64_sync;__arm64_sys_wait4;do_wait;schedule", "", "idle");
}

Test(wait_kind, the_rest_are_stalls_of_their_kind)
{
	expect_kind("main;fsync" CALL "ext4_sync_file;jbd2_log_wait_commit;schedule", "", "disk");
	expect_kind("ret_from_fork;kthread;worker_thread;io_schedule;schedule", "", "disk");
	expect_kind("main;asm_exc_page_fault;handle_mm_fault;io_schedule", "", "page fault");
	expect_kind("main;epoll_wait" CALL "do_epoll_wait;schedule;[runnable]", "", "run queue");
	expect_kind("main;munmap" CALL "rwsem_down_write_slowpath;schedule", "", "kernel lock");
	expect_kind("main;pthread_cond_wait;__pthread_mutex_cond_lock" FUTEX, "", "mutex");
	expect_kind("main;pthread_cond_timedwait" FUTEX, "gil", "gil");
	expect_kind("ObjectMonitor::enter(Thread*);park();pthread_cond_wait" FUTEX, "", "monitor");
	expect_kind("main" POLL, "socket", "socket");
	expect_kind("get (a.py);SocketIO.readinto (socket.py);sock_call_ex" POLL, "", "socket");
	expect_kind("[lost]", "", "other");
}

Test(wait_kind, without_kernel_frames_the_c_library_tells)
{
	expect_kind("main;sleep;__GI___clock_nanosleep", "", "idle");
	expect_kind("main;__libc_fsync", "", "disk");
	expect_kind("poll;pthread_mutex_lock;futex_wait", "", "mutex");
}

Test(wait_kind, the_frames_of_a_waker_do_not_count)
{
	expect_kind("main;read" CALL "pipe_read;[woken by a];main;epoll_wait" CALL "ep_poll", "",
		    "pipe");
}

#define SYNC ";fsync" CALL "vfs_fsync"

Test(wait_kind, the_table_has_times_that_people_can_read_and_compares_them)
{
	struct profile *before = fixture_read("db;main;save" SYNC " 999\n", PROFILE_OFFCPU);
	struct profile *after = fixture_read("db;main;save" SYNC " 1250000\n"
					     "db;main;log" SYNC " 45678\n"
					     "db;main;dump" SYNC " 7200000000\n",
					     PROFILE_OFFCPU);

	expect_text("top", after,
		    "2.00 h of stalls\n\n"
		    "CALL  KIND     TIME  WAITS  MEAN  IN     PROGRAM\n"
		    "dump  disk   2.00 h      -     -  fsync  db\n"
		    "save  disk   1.25 s      -     -  fsync  db\n"
		    "log   disk  45.7 ms      -     -  fsync  db\n",
		    .stalls = true);
	expect_diff("top", before, after,
		    "Before: 999 us of stalls\nAfter:  2.00 h of stalls\n\n"
		    "CALL  KIND  TIME+/-  BEFORE   AFTER  IN     PROGRAM\n"
		    "dump  disk  +2.00 h    0 us  2.00 h  fsync  db\n"
		    "save  disk  +1.25 s  999 us  1.25 s  fsync  db\n"
		    "(and 1 more)\n",
		    .stalls = true, .limit = 2);
	profile_free(before);
	profile_free(after);
}
