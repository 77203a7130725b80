#include "profile/lock_site.h"

#include <criterion/criterion.h>

#include "base/macros.h"

/* The frames come leaf first, and the last is the call site. */
#define expect_site(expected, ...)                                                  \
	do {                                                                        \
		const char *names[] = { __VA_ARGS__, "main" };                      \
		struct lock_site site = lock_site_find(names, ARRAY_SIZE(names));   \
		cr_expect_str_eq(lock_kind_name(site.kind), expected);              \
		cr_expect_eq(site.frame, ARRAY_SIZE(names) - 2, "%zu", site.frame); \
	} while (0)

Test(lock_site, the_lock_frame_and_the_kernel_are_passed_over)
{
	expect_site("mutex", "[lock m]", "schedule", "futex_wait", "do_syscall_64",
		    "entry_SYSCALL_64_after_hwframe", "pthread_mutex_lock", "put");
	expect_site("mutex", "[lock m]", "0xffffffff81000000", "pthread_mutex_lock", "put");
}

Test(lock_site, glibc_with_debug_symbols)
{
	expect_site("mutex", "futex_wait", "__GI___lll_lock_wait", "lll_mutex_lock_optimized",
		    "___pthread_mutex_lock", "put");
	expect_site("condvar", "__futex_abstimed_wait_common64", "__futex_abstimed_wait_common",
		    "__pthread_cond_wait_common", "pthread_cond_wait@@GLIBC_2.3.2", "idle");
	expect_site("rwlock", "__pthread_rwlock_wrlock_full64", "pthread_rwlock_wrlock", "put");
	expect_site("semaphore", "__futex_abstimed_wait_common", "do_futex_wait.constprop.0",
		    "__new_sem_wait_slow64.constprop.0", "get");
	expect_site("join", "__syscall_cancel_arch", "__internal_syscall_cancel",
		    "__futex_abstimed_wait_common", "__pthread_clockjoin_ex", "stop");
	expect_site("mutex", "__lll_lock_wait_private", "malloc");
}

Test(lock_site, a_stripped_glibc)
{
	expect_site("mutex", "libc.so.6@0x860c0", "pthread_mutex_lock", "put");
	expect_site("condvar", "libc.so.6@0x85e70", "pthread_cond_timedwait", "idle");
	expect_site("condvar", "libc.so.6@0x1", "libc.so.6@0x2", "libc.so.6@0x3",
		    "pthread_cond_wait", "idle");
	expect_site("futex", "libc.so.6@0x85e70", "libc.so.6@0x8ac00", "stop");
}

Test(lock_site, a_mutex_that_a_condition_variable_takes_again_is_a_mutex)
{
	expect_site("mutex", "__lll_lock_wait", "__pthread_mutex_cond_lock", "pthread_cond_wait",
		    "get");
	expect_site("mutex", "libc.so.6@0x860c0", "libc.so.6@0x8b600", "pthread_cond_wait", "get");
	expect_site("mutex", "<std::sys::sync::mutex::futex::Mutex>::lock_contended",
		    "<std::sys::sync::condvar::futex::Condvar>::wait", "app::get");
}

Test(lock_site, musl)
{
	expect_site("mutex", "__cp_end", "__syscall_cp_c", "__timedwait_cp", "__timedwait",
		    "__pthread_mutex_timedlock", "put");
	expect_site("condvar", "ld-musl-x86_64.so.1@0x100", "ld-musl-x86_64.so.1@0x200",
		    "pthread_cond_timedwait", "idle");
	expect_site("futex", "__wait", "wait");
}

Test(lock_site, cpp_wrappers)
{
	expect_site("mutex", "pthread_mutex_lock", "__gthread_mutex_lock(pthread_mutex_t*)",
		    "std::mutex::lock()", "std::lock_guard<std::mutex>::lock_guard(std::mutex&)",
		    "Queue<std::mutex>::put(std::mutex&)");
	expect_site(
		"condvar", "pthread_cond_wait", "std::condition_variable::wait",
		"void std::condition_variable::wait<main::{lambda()#1}>(std::unique_lock<std::mutex>&)",
		"(anonymous namespace)::idle()");
	expect_site("rwlock", "pthread_cond_wait", "std::__1::condition_variable::wait",
		    "std::__1::__shared_mutex_base::lock",
		    "std::__1::shared_mutex::lock[abi:v15006]", "put");
	expect_site("join", "libc.so.6@0x1", "libc.so.6@0x2", "std::thread::join()", "stop");
	expect_site("mutex", "pthread_mutex_lock", "std::thread::_State_impl<Work>::_M_run");
}

Test(lock_site, rust)
{
	expect_site("mutex", "syscall", "std::sys::pal::unix::futex::futex_wait",
		    "std::sys::sync::mutex::futex::Mutex::lock_contended",
		    "std::sync::poison::mutex::Mutex<T>::lock", "app::put");
	expect_site("rwlock", "syscall",
		    "std::sys::unix::locks::futex_rwlock::RwLock::read_contended",
		    "std::sys::backtrace::__rust_begin_short_backtrace");
	expect_site("join", "libc.so.6@0x1", "<std::sys::thread::unix::Thread>::join",
		    "<std::thread::lifecycle::JoinInner<()>>::join", "app::stop");
	expect_site("futex", "syscall", "std::thread::functions::park",
		    "std::sync::mpmc::list::Channel<T>::recv::{{closure}}", "app::idle");
}

Test(lock_site, inlined_wrappers_with_bare_names_are_known_by_their_source)
{
	const char *names[] = { "pthread_cond_wait", "wait<idle()::<lambda()> >", "idle()" };
	const char *sources[] = { "", "/usr/include/c++/12/condition_variable", "src/pool.cc" };

	cr_expect_eq(lock_site_find_with_sources(names, sources, 3).frame, 2);
}

Test(lock_site, functions_of_a_program_that_sound_like_the_library_are_sites)
{
	expect_site("futex", "syscall", "futex_waiter");
	expect_site("mutex", "pthread_mutex_lock", "pthread_worker");
	expect_site("semaphore", "sem_wait", "sem_waiter");
	expect_site("mutex", "pthread_mutex_lock", "libcache.so@0x10");
}

Test(lock_site, a_stack_that_ends_in_the_library_has_no_site)
{
	const char *names[] = { "pthread_mutex_lock", "[truncated]" };

	cr_expect_eq(lock_site_find(names, 2).frame, 2);
	cr_expect_eq(lock_site_find(NULL, 0).frame, 0);
}

/* The frames come leaf first, below a native wait on a condition variable. */
#define expect_java_site(expected, ...)                                                       \
	do {                                                                                  \
		const char *names[] = { "jdk.internal.misc.Unsafe.park(boolean, long)",       \
					__VA_ARGS__, "java.lang.Thread.run()" };              \
		struct lock_site site =                                                       \
			lock_site_find_interpreted(names, ARRAY_SIZE(names), LOCK_CONDITION); \
		cr_expect_str_eq(lock_kind_name(site.kind), expected);                        \
		cr_expect_eq(site.frame, ARRAY_SIZE(names) - 2, "%zu", site.frame);           \
	} while (0)

#define JUC "java.util.concurrent."

Test(lock_site, javas_concurrent_library)
{
	expect_java_site("rwlock", JUC "locks.ReentrantReadWriteLock$ReadLock.lock()", "a.B.get()");
	expect_java_site("mutex", "void " JUC "locks.ReentrantLock.lock()",
			 "void " JUC "LinkedBlockingQueue.put(java.lang.Object)", "void a.B.put()");
	expect_java_site("semaphore", JUC "Semaphore.acquire()", "a.B.get()");
	expect_java_site("join", JUC "FutureTask.get()", "a.B.get()");
	expect_java_site("join", JUC "ForkJoinTask.join()", "a.B.get()");
	expect_java_site("condvar", JUC "LinkedBlockingQueue.take()",
			 JUC "ThreadPoolExecutor.getTask()",
			 JUC "ThreadPoolExecutor.runWorker(" JUC "ThreadPoolExecutor$Worker)");
}

Test(lock_site, a_monitor_in_javas_concurrent_library_counts_for_its_caller)
{
	const char *names[] = { JUC "ConcurrentHashMap.clear()", "a.B.reset()" };
	struct lock_site site = lock_site_find_interpreted(names, 2, LOCK_MONITOR);

	cr_expect_eq(site.kind, LOCK_MONITOR);
	cr_expect_eq(site.frame, 1);
}
