#include "agent/command.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"

static _Noreturn void run_when_released(int socket, char *const *words, int output)
{
	char go;
	int err;

	if (TEMP_FAILURE_RETRY(read(socket, &go, sizeof(go))) != sizeof(go))
		_exit(EXIT_OWN_FAILURE);
	if (output) {
		dup2(output, STDOUT_FILENO);
		dup2(output, STDERR_FILENO);
	}
	unsetenv("NOTIFY_SOCKET");
	execvp(words[0], words);
	err = errno;
	(void)file_write_all(socket, &err, sizeof(err));
	_exit(EXIT_OWN_FAILURE);
}

int command_prepare(struct command *command, char *const *words, int output)
{
	int pair[2], err;

	*command = (struct command){ .words = words, .socket = -1 };
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return log_error(EXIT_OWN_FAILURE, "can't start %s: %s", words[0], strerror(errno));
	command->pid = fork();
	if (command->pid == 0) {
		close(pair[0]);
		run_when_released(pair[1], words, output);
	}
	err = errno;
	close(pair[1]);
	command->socket = pair[0];
	/* A parent that ignores SIGCHLD is told no status. */
	(void)signal(SIGCHLD, SIG_DFL);
	if (command->pid > 0)
		return 0;
	command->pid = 0;
	file_close(&command->socket);
	return log_error(EXIT_OWN_FAILURE, "can't start %s (%s): check the limit on processes",
			 words[0], strerror(err));
}

int command_release(struct command *command)
{
	const char *name = command->words[0];
	int err = 0;

	command->released = true;
	/* The socket closes at a successful exec, and brings the errno of one that failed. */
	if (send(command->socket, "", 1, MSG_NOSIGNAL) != 1 ||
	    TEMP_FAILURE_RETRY(read(command->socket, &err, sizeof(err))) != sizeof(err))
		return 0;
	if (err == ENOENT || err == ENOTDIR)
		return log_error(EXIT_NOT_FOUND,
				 "%s: command not found: check its name, or give its full path",
				 name);
	return log_error(EXIT_NOT_EXECUTABLE,
			 "can't execute %s (%s): check that it is a program, and its permissions",
			 name, strerror(err));
}

int command_wait(struct command *command)
{
	int status;

	if (!command->released)
		kill(command->pid, SIGKILL);
	file_close(&command->socket);
	if (TEMP_FAILURE_RETRY(waitpid(command->pid, &status, 0)) < 0)
		return EXIT_OWN_FAILURE;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
