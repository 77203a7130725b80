/* with_pid PID COMMAND...: runs the command as the process of that pid, and waits for it. */
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

int main(int argc, char **argv)
{
	pid_t pid = (pid_t)number_argument(argc, argv, 1, 0);
	struct clone_args args = { .exit_signal = SIGCHLD,
				   .set_tid = (uintptr_t)&pid,
				   .set_tid_size = 1 };
	long child = argc > 2 ? syscall(SYS_clone3, &args, sizeof(args)) : -1;
	int status;

	if (!child)
		execvp(argv[2], argv + 2);
	if (child <= 0 || wait(&status) < 0) {
		perror("with_pid");
		return 1;
	}
	return status != 0;
}
