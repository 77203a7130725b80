/*
 * Usage: pretender TRICK spin|wait. Looks like CPython 3.12 from outside, with the frames outer and
 * inner, and with one thing wrong unless TRICK is "none".
 * Variants: exported exportedlld
 */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define WORDS 512

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): these are CPython's. */
uint64_t _PyRuntime[WORDS], Py_Version = 0x030c01f0;
void _PyEval_EvalFrameDefault(const char *trick, int waits);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static uint64_t interpreter[WORDS], thread[WORDS];

#define FIELD(object, offset) ((uint64_t *)(object))[(offset) / 8]
#define POINT(object, offset, target) (FIELD(object, offset) = (uintptr_t)(target))

static void *new_object(void)
{
	void *object = calloc(WORDS, 8);

	if (!object)
		exit(1);
	return object;
}

static void *new_text(const char *text, uint64_t length)
{
	char *object = new_object();

	FIELD(object, 16) = length;
	FIELD(object, 32) = 0x64; /* one byte a character, compact, ASCII */
	memcpy(object + 40, text, strlen(text) + 1);
	return object;
}

static void *new_frame(void *name, void *caller)
{
	void *frame = new_object(), *code = new_object();

	FIELD(code, 64) = 1ULL << 32; /* its first line */
	POINT(code, 112, new_text("fake.py", strlen("fake.py")));
	POINT(code, 128, name);
	POINT(frame, 0, code);
	POINT(frame, 8, caller);
	return frame;
}

/* Whoever touches it waits for ever. */
static void *new_absent_page(void)
{
	size_t size = getpagesize();
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register range = { { (uintptr_t)page, size },
					 UFFDIO_REGISTER_MODE_MISSING,
					 0 };
	int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC);

	if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) ||
	    ioctl(faults, UFFDIO_REGISTER, &range))
		exit(77);
	return page;
}

static void fill_with_garbage(uint64_t *words)
{
	for (uint64_t i = 0; i < WORDS; i++)
		words[i] = (i + 1) * 0x9e3779b97f4a7c15ULL;
}

static void spoil(const char *trick, void *inner, void *outer)
{
	if (!strcmp(trick, "cycle"))
		POINT(outer, 8, inner);
	else if (!strcmp(trick, "wild_frame"))
		POINT(inner, 8, 8);
	else if (!strcmp(trick, "absent_page"))
		POINT(inner, 8, new_absent_page());
	else if (!strcmp(trick, "huge_name"))
		POINT(FIELD(inner, 0), 128, new_text("inner", 1 << 30));
	else if (!strcmp(trick, "odd_name"))
		POINT(FIELD(inner, 0), 128, new_text("a;\033[2J\n</script> 1", 18));
	else if (!strcmp(trick, "thread_cycle"))
		POINT(thread, 8, thread), POINT(thread, 136, 1);
	else if (!strcmp(trick, "garbage"))
		fill_with_garbage(_PyRuntime);
	else if (!strcmp(trick, "future"))
		Py_Version = 0x036300f0;
	if (!strcmp(trick, "garbage_after_cookie")) {
		fill_with_garbage(_PyRuntime);
		memcpy(_PyRuntime, (char[8]){ "xdebugpy" }, 8);
		_PyRuntime[1] = Py_Version = 0x030d01f0;
	}
}

FRAME static void work(int waits)
{
	if (waits)
		rendezvous("ready");
	else if (puts("ready") >= 0 && !fflush(stdout))
		spin_for(1000);
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
FRAME void _PyEval_EvalFrameDefault(const char *trick, int waits)
{
	void *outer = new_frame(new_text("outer", strlen("outer")), NULL);
	void *inner = new_frame(new_text("inner", strlen("inner")), outer);
	void *call[] = { inner, NULL };

	POINT(_PyRuntime, 40, interpreter);
	POINT(interpreter, 72, thread);
	POINT(thread, 16, interpreter);
	POINT(thread, 56, call);
	POINT(thread, 136, pthread_self());
	spoil(trick, inner, outer);
	work(waits);
	POINT(thread, 56, NULL);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	_PyEval_EvalFrameDefault(argv[1], !strcmp(argv[2], "wait"));
	return 0;
}
