#include "profile/lock_site.h"

#include <fnmatch.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "profile/frame_name.h"

#define PLAIN_NAME_SIZE 256

struct lock_function {
	const char *pattern; /* for fnmatch(3), against what plain_name() gives */
	enum lock_kind kind;
};

/* The threading libraries. The first match holds; LOCK_FUTEX says nothing of the kind. */
static const struct lock_function lock_functions[] = {
	/* glibc and musl */
	{ "pthread_mutex_*lock*", LOCK_MUTEX },
	{ "pthread_cond_*", LOCK_CONDITION },
	{ "pthread_rwlock_*", LOCK_RWLOCK },
	{ "pthread_?(try|timed|clock)join_@(np|ex)?(64)", LOCK_JOIN },
	{ "@(pthread|thrd)_join", LOCK_JOIN },
	{ "pthread_@(barrier_wait|once|once_slow|once_full)", LOCK_FUTEX },
	{ "?(new_)sem_?(timed|clock)wait?(_slow)?(64)", LOCK_SEMAPHORE },
	{ "mtx_?(timed)lock", LOCK_MUTEX },
	{ "cnd_?(timed)wait", LOCK_CONDITION },
	{ "lll_?(mutex_|timed|clock)lock*", LOCK_MUTEX },
	{ "futex_@(lock_pi|clocklock)*", LOCK_MUTEX },
	{ "condvar_@(quiesce_and_switch_g1|acquire_lock)", LOCK_CONDITION },
	{ "futex_@(abs|rel)timed_wait*", LOCK_FUTEX },
	{ "?(do_)futex?(_wait|_wait_simple|_wait_cancelable|wait|4_cp)", LOCK_FUTEX },
	{ "?(internal_)syscall?([0-6]|_cancel*|_cp*)", LOCK_FUTEX },
	{ "@(timedwait|timedwait_cp|cp_begin|cp_end|cp_cancel|sccp)", LOCK_FUTEX },
	{ "@(?(new_)sem_post|futex_@(wake|unlock_pi)|mtx_unlock|cnd_@(signal|broadcast))",
	  LOCK_FUTEX },

	/* libstdc++ and libc++ */
	{ "gthread_*mutex_*lock", LOCK_MUTEX },
	{ "gthread_@(cond_*|once|join)", LOCK_FUTEX },
	{ "std::__@(glibcxx_rwlock_*|shared_mutex_*)", LOCK_RWLOCK },
	{ "std::shared_?(timed_)mutex::*", LOCK_RWLOCK },
	{ "std::?(recursive_)?(timed_)mutex::*", LOCK_MUTEX },
	{ "std::@(condition_variable?(_any)|__condvar)::*", LOCK_CONDITION },
	{ "std::@(counting_semaphore|__atomic_semaphore*|__platform_semaphore)::*",
	  LOCK_SEMAPHORE },
	{ "std::?(j)thread::join", LOCK_JOIN },
	{ "std::jthread::~jthread", LOCK_JOIN },
	{ "std::@(lock_guard|unique_lock|scoped_lock|shared_lock|__timed_mutex_impl)::*",
	  LOCK_FUTEX },
	{ "std::@(lock|call_once|__libcpp_*|__atomic_futex_*|?(__cxx)?(_)?(_)atomic_wait*)",
	  LOCK_FUTEX },
	{ "std::__detail::__@(lock_impl|platform_wait*|waiter*)", LOCK_FUTEX },
	{ "std::@(?(shared_|__basic_)future|__future_base::*|atomic|__atomic_base|latch)::@(wait*|get|_M_get_result)",
	  LOCK_FUTEX },

	/* Abseil, which V8 uses */
	{ "absl::*CondVar::*", LOCK_CONDITION },
	{ "absl::*Mutex::*", LOCK_MUTEX },
	{ "@(absl::*synchronization_internal::*|AbslInternal*)", LOCK_FUTEX },

	/* Rust's standard library and parking_lot */
	{ "@(std::sync|std::sys*|parking_lot|lock_api)::*Mutex::*", LOCK_MUTEX },
	{ "@(std::sync|std::sys*|parking_lot|lock_api)::*RwLock::*", LOCK_RWLOCK },
	{ "@(std::sync|std::sys*|parking_lot)::*Condvar::*", LOCK_CONDITION },
	{ "std::@(thread|sys)::*@(JoinInner|JoinHandle|Thread)::join", LOCK_JOIN },
	{ "std::@(sync::*|sys::sync::*|sys*::futex::*|sys*::thread_park*)", LOCK_FUTEX },
	{ "std::thread::?(*::)park?(_timeout)", LOCK_FUTEX },
	{ "std::thread::scoped::scope?(::)", LOCK_JOIN },
	{ "@(std::thread::local|core::option|core::result|core::ptr|core::mem|parking_lot_core)::*",
	  LOCK_FUTEX },
};

const char *lock_kind_name(enum lock_kind kind)
{
	static const char *const names[] = {
		[LOCK_MUTEX] = "mutex",
		[LOCK_RWLOCK] = "rwlock",
		[LOCK_SEMAPHORE] = "semaphore",
		[LOCK_FUTEX] = "futex",
		[LOCK_CONDITION] = "condvar",
		[LOCK_JOIN] = "join",
		[LOCK_GIL] = "gil",
		[LOCK_MONITOR] = "monitor",
	};

	return names[kind];
}

enum lock_kind lock_kind_by_name(const char *name)
{
	for (enum lock_kind kind = LOCK_MUTEX; kind <= LOCK_JOIN; kind++)
		if (strcmp(name, lock_kind_name(kind)) == 0)
			return kind;
	return LOCK_FUTEX;
}

enum lock_kind lock_kind_of_frame(const struct profile *profile, const struct frame *frame)
{
	const char *name = profile_string(profile, frame->name);

	if (strcmp(name, PROFILE_GIL) == 0)
		return LOCK_GIL;
	if (text_starts_with(name, PROFILE_MONITOR_PREFIX))
		return LOCK_MONITOR;
	return lock_kind_by_name(profile_string(profile, frame->note));
}

static void remove_part(char *name, const char *part)
{
	char *found = strstr(name, part);

	if (found)
		memmove(found, found + strlen(part), strlen(found + strlen(part)) + 1);
}

/*
 * The qualified name alone: no return type, template arguments, parameters, symbol version, clone
 * suffix, inline namespace, or prefix of one of libc's aliases. Rust's "<Type>::f" is "Type::f".
 */
static const char *plain_name(const char *name, char out[PLAIN_NAME_SIZE])
{
	size_t size = 0, depth = 0;
	const char *plain = out;

	for (name += *name == '<'; *name && size < PLAIN_NAME_SIZE - 1; name++) {
		if (*name == '<')
			depth++;
		else if (*name == '>')
			depth -= depth > 0;
		else if (depth)
			continue;
		else if (strchr("(@.", *name) || text_starts_with(name, " as ") ||
			 text_starts_with(name, " ["))
			break;
		else if (*name == ' ')
			size = 0;
		else
			out[size++] = *name;
	}
	out[size] = '\0';
	remove_part(out, "__1::");
	remove_part(out, "_V2::");
	plain += strspn(plain, "_");
	if (text_starts_with(plain, "GI_"))
		plain += 2 + strspn(plain + 2, "_");
	return plain;
}

static bool is_unnamed_in_library(const char *name)
{
	return fnmatch("@(libc|libpthread|ld-musl|libstdc++|libc++|libstd)[.-]*@0x*", name,
		       FNM_EXTMATCH) == 0;
}

static const struct lock_function *find_function(const char *name)
{
	static const struct lock_function musl_wait = { "", LOCK_FUTEX };
	char room[PLAIN_NAME_SIZE];
	const char *plain = plain_name(name, room);

	/* Without their underscores, these are names that any program may have. */
	if (strcmp(name, "__wait") == 0 || strcmp(name, "__lock") == 0)
		return &musl_wait;
	for (size_t i = 0; i < ARRAY_SIZE(lock_functions); i++)
		if (fnmatch(lock_functions[i].pattern, plain, FNM_EXTMATCH) == 0)
			return &lock_functions[i];
	return NULL;
}

static size_t first_user_frame(const char *const *names, size_t count)
{
	size_t first = count && text_starts_with(names[0], PROFILE_LOCK_PREFIX);

	for (size_t i = first; i < count; i++)
		if (frame_name_kind(names[i]) == FRAME_KERNEL)
			first = i + 1;
	return first;
}

/*
 * The innermost function knows best: pthread_cond_wait takes its mutex again. But libc++ builds
 * some locks from condition variables, and a thread that waits for those is not idle.
 */
static enum lock_kind combine(enum lock_kind inner, enum lock_kind outer)
{
	if (inner == LOCK_FUTEX || (inner == LOCK_CONDITION && outer <= LOCK_RWLOCK))
		return outer;
	return inner;
}

/* Debug information gives no namespace to inlined functions that are local to their file. */
static bool is_library_source(const char *source)
{
	return strstr(source, "/include/c++/") || text_starts_with(source, "../sysdeps/") ||
	       (text_starts_with(source, "/rustc/") && strstr(source, "/library/"));
}

struct lock_site lock_site_find(const char *const *names, size_t count)
{
	return lock_site_find_with_sources(names, NULL, count);
}

struct lock_site lock_site_find_with_sources(const char *const *names, const char *const *sources,
					     size_t count)
{
	struct lock_site site = { LOCK_FUTEX, first_user_frame(names, count) };
	size_t unnamed = 0;

	for (; site.frame < count; site.frame++) {
		const char *name = names[site.frame];
		const struct lock_function *function;

		if (is_unnamed_in_library(name)) {
			unnamed++;
			continue;
		}
		function = find_function(name);
		if (!function && sources && is_library_source(sources[site.frame]))
			continue;
		if (!function)
			break;
		/*
		 * A stripped glibc waits for the signal one call down (three since 2.41), and for
		 * the mutex two calls down.
		 */
		if (unnamed == 2 && site.kind == LOCK_FUTEX &&
		    text_starts_with(name, "pthread_cond_") &&
		    text_starts_with(names[site.frame - 1], "libc.so.6@"))
			site.kind = LOCK_MUTEX;
		site.kind = combine(site.kind, function->kind);
	}
	if (site.frame < count && frame_name_kind(names[site.frame]) == FRAME_MARKER)
		site.frame = count;
	return site;
}

/* With a perf map, a Java method's name starts with its result. */
#define JAVA "?(* )java.lang."
#define CONCURRENT "?(* )java.util.concurrent."

/* The outermost frame that tells a kind holds: a Semaphore and a Queue wait on a Condition. */
static const struct lock_function interpreted_functions[] = {
	{ "?(Thread.)@(join|_wait_for_tstate_lock) (threading.py*", LOCK_JOIN },
	{ "_shutdown (threading.py*", LOCK_JOIN },
	{ "?(*Semaphore.)acquire (threading.py*", LOCK_SEMAPHORE },
	{ "?(@(Condition|Event|Barrier).)?(_)wait?(_for) (threading.py*", LOCK_CONDITION },
	{ "?(Condition.)@(__enter__|_acquire_restore) (threading.py*", LOCK_MUTEX },
	{ "?(Queue.)@(get|put|join) (queue.py*", LOCK_FUTEX },
	{ "?(*.)@(release|_release_save|notify?(_all)|set|__exit__) (threading.py*", LOCK_FUTEX },

	{ CONCURRENT "locks.ReentrantLock.*", LOCK_MUTEX },
	{ CONCURRENT "locks.@(ReentrantReadWriteLock|StampedLock)[.$]*", LOCK_RWLOCK },
	{ CONCURRENT "Semaphore.*", LOCK_SEMAPHORE },
	{ CONCURRENT "@(FutureTask.get|CompletableFuture.@(get|join))(*", LOCK_JOIN },
	{ CONCURRENT "ForkJoinTask.@(get|join|invoke)(*", LOCK_JOIN },
	{ JAVA "Thread.join(*", LOCK_JOIN },
	{ JAVA "@(Object.wait|Thread.sleep)*", LOCK_CONDITION },
	{ CONCURRENT "!(*.@(run|runWorker|call)\\(*)", LOCK_FUTEX },
	{ "?(* )@(sun|jdk.internal).misc.Unsafe.?(un)park(*", LOCK_FUTEX },
};

static const struct lock_function *find_interpreted_function(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(interpreted_functions); i++)
		if (fnmatch(interpreted_functions[i].pattern, name, FNM_EXTMATCH) == 0)
			return &interpreted_functions[i];
	return NULL;
}

struct lock_site lock_site_find_interpreted(const char *const *names, size_t count,
					    enum lock_kind kind)
{
	struct lock_site site = { kind, 0 };

	for (; kind != LOCK_GIL && site.frame < count; site.frame++) {
		const struct lock_function *function = find_interpreted_function(names[site.frame]);

		if (!function)
			break;
		if (function->kind != LOCK_FUTEX && kind != LOCK_MONITOR &&
		    (!site.frame || site.kind != LOCK_MUTEX))
			site.kind = function->kind;
	}
	site.frame = MIN(site.frame, count - 1);
	return site;
}

const char *lock_site_find_class(const char *const *names, size_t count, int *size)
{
	for (size_t i = 0; i < count; i++) {
		const struct lock_function *function = find_interpreted_function(names[i]);
		const char *class = strstr(names[i], "locks.");

		if (!function)
			break;
		if (function->kind > LOCK_RWLOCK || !class)
			continue;
		class += strlen("locks.");
		*size = (int)strcspn(class, ".$");
		return class;
	}
	return NULL;
}

bool lock_site_is_interpreters(const char *name)
{
	return fnmatch("?(_)Py@(Thread|Semaphore|ParkingLot|Mutex|Event)_*", name, FNM_EXTMATCH) ==
	       0;
}
