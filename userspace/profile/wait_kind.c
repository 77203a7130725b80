#include "profile/wait_kind.h"

#include <fnmatch.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/text.h"

/* Without kernel frames, so many of the innermost user frames stand in for them. */
#define WRAPPER_FRAMES 3

/* The first that any frame matches holds. */
enum rule {
	RULE_FAULT,
	RULE_IDLE,
	RULE_POLL,
	RULE_FILE_LOCK,
	RULE_FUTEX,
	RULE_SEMAPHORE,
	RULE_DISK,
	RULE_SOCKET,
	RULE_PIPE,
	RULE_KERNEL_LOCK,
	RULE_KERNEL_THREAD,
	RULE_NONE,
};

/* Kernel functions, and system calls with their wrappers, as plain_name() gives them. */
static const struct {
	enum wait_kind kind;
	const char *names;
} rules[] = {
	[RULE_FAULT] = { WAIT_PAGE_FAULT,
			 "@(handle_mm_fault|do_user_addr_fault|*_page_fault|do_mem_abort)" },
	[RULE_IDLE] = { WAIT_IDLE,
			"@(ep_poll|?(do_)epoll_*wait*|?(do_|inet_|inet_csk_|unix_)accept?(4)|*nanosleep*|?(u)sleep|pause|?(rt_)sigsuspend|*sigtimedwait|sigwait*|do_wait|?(kernel_)wait@(4|id|pid)|@(n_tty|inotify|fanotify|eventfd|timerfd|signalfd|evdev|devkmsg|fuse_dev)_?(do_)read*|io_cqring_wait|read_events|?(do_)@(msgrcv|mq_timedreceive|syslog)|netlink_recvmsg)" },
	[RULE_POLL] = { WAIT_IDLE, "?(do_|do_restart_|core_sys_|kern_)?(p)@(poll|select|select6)" },
	[RULE_FILE_LOCK] = { WAIT_FILE_LOCK,
			     "@(flock|lockf|fcntl_setlk|*_lock_@(inode|file)_wait)" },
	[RULE_FUTEX] = { WAIT_FUTEX, "*futex*" },
	[RULE_SEMAPHORE] = { WAIT_SEMAPHORE, "?(do_)sem?(timed)op" },
	[RULE_DISK] = { WAIT_DISK,
			"@(io_schedule*|*fsync*|fdatasync|?(m)sync|syncfs|sync_file_range|folio_@(wait|lock)*|wait_on_@(page|buffer)*|balance_dirty_pages*|submit_bio*|wb_wait_for_completion|@(blk|blkdev|iomap|filemap|jbd2|ext4|xfs|xlog|btrfs|f2fs|zfs|nfs|nfs4|fuse|cifs|ceph|netfs|v9fs)_*)" },
	[RULE_SOCKET] = { WAIT_SOCKET,
			  "@(@(sock|sk|skb|tcp|udp|udpv6|unix|inet|inet6)_*|@(recv|send)?(from|to|msg|mmsg)|connect)" },
	[RULE_PIPE] = { WAIT_PIPE, "@(?(anon_)pipe_*|fifo_open)" },
	[RULE_KERNEL_LOCK] = { WAIT_KERNEL_LOCK,
			       "@(?(rt_)mutex_*lock*|rwsem_down_*|percpu_rwsem_wait)" },
	[RULE_KERNEL_THREAD] = { WAIT_IDLE, "ret_from_fork*" },
	[RULE_NONE] = { WAIT_OTHER, "*" },
};

/* User frames. These poll in order to read one socket. */
#define SOCKET_READERS \
	"@(?(*.)@(readinto|create_connection) (socket.py*|* (ssl.py*|*NioSocketImpl.timed@(Read|FinishConnect)\\(*|*SocketInputStream.*|pqSocketPoll)"

/* These wait for work on a semaphore, a futex or a pipe: in HotSpot, node, Go, Rust and Python. */
#define IDLE_WORKERS \
	"@(@(PosixSemaphore::*wait|WorkerThread::run|GangWorker::loop|check_pending_signals|os::signal_wait|uv_sem_wait)*|runtime.@(futexsleep|note?(t)sleep*)|*::park?(_timeout)?(::h*)|_worker (concurrent/futures/thread.py*|?(*.)get (multiprocessing/queues.py*)"

/* These threads of Python's multiprocessing only pass work on, whatever they call. */
#define IDLE_THREADS \
	"?(Pool.)@(_handle_@(tasks|results|workers)|main) (multiprocessing/@(pool|resource_tracker).py*"

#define MONITORS "ObjectMonitor::@(enter|EnterI|ReenterI)*"

static bool matches(const char *pattern, const char *name)
{
	/* A pattern's time grows fast with the name. */
	char start[96];

	(void)text_format(start, sizeof(start), "%s", name);
	return fnmatch(pattern, start, FNM_EXTMATCH) == 0;
}

/* With no prefix of an alias or a system call's entry, and no suffix of a clone. */
static const char *plain_name(const char *name, char *out, size_t size)
{
	static const char *const prefixes[] = { "GI_",	   "libc_",   "x64_sys_", "arm64_sys_",
						"se_sys_", "do_sys_", "ksys_",	  "sys_" };

	name += strspn(name, "_");
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		name += text_starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
		name += strspn(name, "_");
	}
	(void)text_format(out, size, "%.*s",
			  (int)MIN(strcspn(name, ".@+"),
				   strlen(name) - (text_ends_with(name, "_[k]") ? 4 : 0)),
			  name);
	return out;
}

static enum rule rule_of(struct wait_judge *judge, uint32_t name)
{
	enum rule rule = 0;
	char plain[64];

	if (name < judge->rules.count && judge->rules.items[name])
		return judge->rules.items[name] - 1;
	plain_name(profile_string(judge->profile, name), plain, sizeof(plain));
	while (!matches(rules[rule].names, plain))
		rule++;
	while (judge->rules.count <= name)
		if (array_push(&judge->rules, 0))
			return rule; /* only slower */
	judge->rules.items[name] = rule + 1;
	return rule;
}

static bool has_frame(struct wait_stack stack, const char *pattern)
{
	for (size_t at = wait_stack_first_user(stack); at < stack.depth; at++)
		if (matches(pattern, wait_stack_name(stack, at)))
			return true;
	return false;
}

/* Whether one of the user frames up to the program's own call matches. */
static bool is_called(struct wait_stack stack, const char *pattern)
{
	size_t last = wait_site_of_call(stack, true).own;

	/* A stack of nothing but a library has its innermost frame as the call. */
	if (last < stack.depth && wait_stack_frame(stack, last)->kind == FRAME_NATIVE)
		last += WRAPPER_FRAMES;
	stack.depth = MIN(stack.depth, last + 1);
	return has_frame(stack, pattern);
}

static enum wait_kind judge_futex(struct wait_stack stack, const char *label)
{
	static const enum wait_kind kinds[] = {
		[LOCK_MUTEX] = WAIT_MUTEX,	   [LOCK_RWLOCK] = WAIT_RWLOCK,
		[LOCK_MONITOR] = WAIT_MONITOR,	   [LOCK_GIL] = WAIT_GIL,
		[LOCK_SEMAPHORE] = WAIT_SEMAPHORE, [LOCK_FUTEX] = WAIT_FUTEX,
		[LOCK_CONDITION] = WAIT_IDLE,	   [LOCK_JOIN] = WAIT_IDLE,
	};
	enum lock_kind known =
		*label ? lock_kind_by_name(label) :
			 lock_kind_of_frame(stack.profile, wait_stack_frame(stack, 0));
	enum lock_kind kind = wait_site_of_lock(stack, known).kind;

	/* A runtime that was not read builds its locks from condition variables. */
	if (kind == LOCK_CONDITION && is_called(stack, "@(take_gil|" MONITORS ")"))
		return is_called(stack, MONITORS) ? WAIT_MONITOR : WAIT_GIL;
	return kinds[kind];
}

static enum wait_kind judge_stack(struct wait_judge *judge, struct wait_stack stack,
				  const char *label)
{
	size_t first_user = wait_stack_first_user(stack);
	bool has_kernel =
		first_user && wait_stack_frame(stack, first_user - 1)->kind == FRAME_KERNEL;
	size_t end = has_kernel ? first_user : MIN(first_user + WRAPPER_FRAMES, stack.depth);
	enum rule rule = RULE_NONE;
	enum wait_kind kind;

	if (!stack.depth)
		return WAIT_OTHER;
	if (!strcmp(wait_stack_name(stack, 0), PROFILE_RUNNABLE))
		return WAIT_RUN_QUEUE;
	for (size_t at = 0; at < end && (has_kernel || rule == RULE_NONE); at++) {
		enum rule own = rule_of(judge, wait_stack_frame(stack, at)->name);

		rule = MIN(rule, own);
	}
	kind = rules[rule].kind;
	if (rule == RULE_FUTEX || (rule == RULE_NONE && !has_kernel))
		kind = judge_futex(stack, label);
	if (rule == RULE_NONE && kind == WAIT_FUTEX)
		kind = WAIT_OTHER;
	if (rule == RULE_POLL &&
	    (!strcmp(label, WAIT_LABEL_SOCKET) || is_called(stack, SOCKET_READERS)))
		return WAIT_SOCKET;
	return kind >= WAIT_PIPE &&
			       (is_called(stack, IDLE_WORKERS) || has_frame(stack, IDLE_THREADS)) ?
		       WAIT_IDLE :
		       kind;
}

enum wait_kind wait_kind_of(struct wait_judge *judge, const uint32_t *frames, size_t depth,
			    uint32_t label)
{
	struct wait_stack stack = { judge->profile, frames, depth };
	uint64_t key = hash_mix(hash_bytes(frames, depth * sizeof(*frames)), label);
	uintptr_t known = (uintptr_t)table_get(&judge->kinds, key);

	if (known)
		return known - 1;
	wait_stack_take_waker(&stack);
	known = judge_stack(judge, stack, profile_string(judge->profile, label)) + 1;
	/* Without memory, it is only slower. */
	(void)table_put(&judge->kinds, key, (void *)known);
	return known - 1;
}

void wait_judge_free(struct wait_judge *judge)
{
	array_free(&judge->rules);
	table_free(&judge->kinds);
}

const char *wait_kind_name(enum wait_kind kind)
{
	static const char *const names[] = {
		[WAIT_IDLE] = "idle",
		[WAIT_RUN_QUEUE] = "run queue",
		[WAIT_PAGE_FAULT] = "page fault",
		[WAIT_DISK] = "disk",
		[WAIT_FILE_LOCK] = "file lock",
		[WAIT_KERNEL_LOCK] = "kernel lock",
		[WAIT_MUTEX] = "mutex",
		[WAIT_RWLOCK] = "rwlock",
		[WAIT_MONITOR] = "monitor",
		[WAIT_GIL] = "gil",
		[WAIT_SOCKET] = "socket",
		[WAIT_PIPE] = "pipe",
		[WAIT_SEMAPHORE] = "semaphore",
		[WAIT_FUTEX] = "futex",
		[WAIT_OTHER] = "other",
	};

	return names[kind];
}
