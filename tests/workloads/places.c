/*
 * places PLACE SECONDS [DEPTH]: burns CPU in a place that is hard to unwind from.
 * Variants: fp static lld lazy debugframe
 */
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "workload.h"

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static double seconds;
static int depth;
static volatile sig_atomic_t is_handled;
static char other_stack[256 << 10] __attribute__((aligned(16)));

FRAME void leaf(void)
{
	spin_for(seconds);
}

FRAME void handler(int signal)
{
	leaf();
	is_handled = signal;
}

FRAME void interrupted(void)
{
	while (!is_handled)
		;
}

/* The timer counts time in user mode, so that it can't ring before the loop has begun. */
INLINE void await_signal(int flags)
{
	sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 30000 }, NULL);
	interrupted();
}

FRAME void in_signal(void)
{
	await_signal(0);
}

FRAME void in_altstack(void)
{
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	await_signal(SA_ONSTACK);
}

FRAME void outer_handler(int signal)
{
	(void)signal;
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	await_signal(SA_ONSTACK);
}

/* The first signal comes as a system call returns, and the second interrupts its handler. */
FRAME void in_nested(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = outer_handler }, NULL);
	kill(getpid(), SIGUSR1);
}

/* It is short, and no compiler knows it by this name. */
int *library_call(void) __asm__("__errno_location");

FRAME void in_plt(void)
{
	FOR_CPU_SECONDS(seconds)
		for (int i = 0; i < 20000; i++)
			library_call();
}

FRAME void in_vdso(void)
{
	FOR_CPU_SECONDS(seconds)
		for (int i = 0; i < 5000; i++)
			seconds_of(CLOCK_MONOTONIC);
}

FRAME void in_kernel(void)
{
	int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);

	FOR_CPU_SECONDS(seconds)
		if (read(fd, other_stack, sizeof(other_stack)) < 0)
			exit(1);
}

FRAME void in_alloca(void)
{
	KEEP(alloca(depth + 1000));
	leaf();
}

FRAME void in_realigned(void)
{
	char aligned[64] __attribute__((aligned(64)));

	KEEP(aligned);
	in_alloca();
	KEEP(alloca(depth + 1000));
}

FRAME void in_megabyte(void)
{
	char large[1 << 20];

	/* Grow the stack here: on arm64, clang 14's rows are wrong in the leaf's prologue. */
	large[0] = 0;
	KEEP(large);
	leaf();
	KEEP(large);
}

/* With no CFI: it realigns the stack, and uses the frame pointer as a counter. */
void assembly(void (*callback)(void));
__asm__(".text\n.balign 16\n.globl assembly\n.type assembly, %function\nassembly:\n"
#ifdef __x86_64__
	"push %rbp; push %rbx; mov %rsp, %rax; and $-64, %rsp; sub $64, %rsp; mov %rax, 8(%rsp)\n"
	"mov $20000000, %ebp; 1: dec %rbp; jnz 1b\n"
	"call *%rdi; mov 8(%rsp), %rsp; pop %rbx; pop %rbp; ret\n"
#else
	"sub sp, sp, #96; stp x30, x29, [sp, #32]\n"
	"mov x29, #0x1000000; 1: subs x29, x29, #1; b.ne 1b\n"
	"blr x0; ldp x30, x29, [sp, #32]; add sp, sp, #96; ret\n"
#endif
	".size assembly, . - assembly");

FRAME void in_assembly(void)
{
	KEEP(alloca(depth + 1000));
	assembly(leaf);
}

/* As in libcrypto: while it calls a helper of its own, only a scratch register has the way back. */
void scratch(void);
__asm__(".text\n.balign 16\n.type helper, %function\nhelper:\n"
#ifdef __x86_64__
	"mov $1000000, %ecx; 1: dec %rcx; jnz 1b; ret\n"
#else
	"mov x1, #0x100000; 1: subs x1, x1, #1; b.ne 1b; ret\n"
#endif
	".size helper, . - helper\n.globl scratch\n.type scratch, %function\nscratch:\n"
#ifdef __x86_64__
	"mov %rsp, %rax; and $-64, %rsp; call helper; call helper; mov %rax, %rsp; ret\n"
#else
	"stp x29, x30, [sp, #-16]!; mov x9, sp; and sp, x9, #-64; bl helper; bl helper\n"
	"mov sp, x9; ldp x29, x30, [sp], #16; ret\n"
#endif
	".size scratch, . - scratch");

FRAME void in_scratch(void)
{
	FOR_CPU_SECONDS(seconds)
		scratch();
}

FRAME void fiber(void)
{
	KEEP(__builtin_frame_address(0));
	leaf();
	_exit(0);
}

/* Its return address is zero for a while, which does not make it a root. */
FRAME void in_zeroed(void)
{
	void *volatile *slot = (void *volatile *)__builtin_frame_address(0) + 1, *saved = *slot;

	*slot = NULL;
	leaf();
	*slot = saved;
}

/* As Ruby starts its fibers: on a new stack, with a return address of zero. */
FRAME void in_fiber(void)
{
	__asm__ volatile(
#ifdef __x86_64__
		"mov %0, %%rsp; push $0; jmp *%1"
#else
		"mov sp, %0; mov x16, %1; mov x29, #0; mov x30, #0; br x16"
#endif
		:
		: "r"(other_stack + sizeof(other_stack)), "r"(fiber)
		: "memory");
}

/* The child runs on its parent's stack, where the return address of vfork is no longer. */
FRAME void in_vfork(void)
{
	if (!vfork()) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
		leaf(); // NOLINT(clang-analyzer-unix.Vfork)
		_exit(0);
	}
}

FRAME void *thread_main(void *unused)
{
	leaf();
	return unused;
}

FRAME void in_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, thread_main, NULL) || pthread_join(thread, NULL))
		exit(1);
}

FRAME void in_orphan(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, thread_main, NULL))
		exit(1);
	pthread_exit(NULL);
}

FRAME void *do_nothing(void *unused)
{
	return unused;
}

FRAME void in_clone(void)
{
	pthread_t thread;

	FOR_CPU_SECONDS(seconds)
		if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
			exit(1);
}

#ifdef __GLIBC__
FRAME void coroutine(void)
{
	leaf();
}

FRAME void in_context(void)
{
	static ucontext_t caller, callee;

	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	callee.uc_link = &caller;
	makecontext(&callee, coroutine, 0);
	swapcontext(&caller, &callee);
}
#endif

/* Calls its argument from a frame with a frame pointer, and is in no file. */
static void (*generated)(void (*callback)(void));

FRAME void between(void)
{
	generated(leaf);
}

INLINE void *generate(const void *code, size_t size)
{
	char *page = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		exit(1);
	memcpy(page, code, size);
	__builtin___clear_cache(page, page + size);
	return page;
}

FRAME void in_jit(void)
{
#ifdef __x86_64__
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#else
	static const unsigned int code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
					     0xd65f03c0 };
#endif

	generated = (void (*)(void (*)(void)))generate(code, sizeof(code));
	generated(between);
}

void interpreter(void) __asm__("_PyEval_EvalFrameDefault");

FRAME void interpreter(void)
{
	leaf();
}

/* The trampoline of `python -X perf` calls its fourth argument, on x86-64 with no frame pointer. */
FRAME void in_python(void)
{
#ifdef __x86_64__
	static const unsigned char code[] = { 0x48, 0x83, 0xec, 0x08, 0xff, 0xd1,
					      0x48, 0x83, 0xc4, 0x08, 0xc3 };
#else
	static const unsigned int code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0060, 0xa8c17bfd,
					     0xd65f03c0 };
#endif

	((void (*)(int, int, int, void (*)(void)))generate(code, sizeof(code)))(0, 0, 0,
										interpreter);
}

void pong(int left);

FRAME void ping(int left) // NOLINT(misc-no-recursion)
{
	left > 1 ? pong(left - 1) : leaf();
}

FRAME void pong(int left) // NOLINT(misc-no-recursion)
{
	left > 1 ? ping(left - 1) : leaf();
}

FRAME void in_recursion(void)
{
	ping(depth);
}

/* The dynamic linker calls this before the program's entry point. */
FRAME void before_start(int argc, char **argv)
{
	seconds = number_argument(argc, argv, 2, 1);
	if (argc > 1 && !strcmp(argv[1], "loader"))
		leaf();
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(int,
									    char **) = before_start;

#define PLACE(name)              \
	{                        \
#name, in_##name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} places[] = {
		PLACE(signal),	PLACE(altstack),  PLACE(plt),	   PLACE(vdso),	     PLACE(kernel),
		PLACE(alloca),	PLACE(realigned), PLACE(megabyte), PLACE(assembly),  PLACE(thread),
		PLACE(orphan),	PLACE(clone),	  PLACE(jit),	   PLACE(recursion), PLACE(nested),
		PLACE(scratch), PLACE(fiber),	  PLACE(vfork),	   PLACE(python),    PLACE(zeroed),
#ifdef __GLIBC__
		PLACE(context),
#endif
	};

	seconds = number_argument(argc, argv, 2, 1);
	depth = (int)number_argument(argc, argv, 3, 1);
	for (size_t i = 0; argc > 1 && i < sizeof(places) / sizeof(places[0]); i++)
		if (!strcmp(argv[1], places[i].name))
			places[i].run();
	return 0;
}
