#include "screen/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "format/pprof/pprof.h"
#include "format/read_error.h"
#include "screen/messages.h"
#include "screen/terminal.h"

#define PIPE_SIZE MIB
#define READ_SIZE (64 * KIB)
#define EXIT_POLL_MS 20
#define QUIET_WAIT (2 * SECOND)

/* A pprof file after its size. */
static int write_interval(FILE *out, const struct profile *profile,
			  const struct format_options *options)
{
	char *data = NULL;
	size_t size = 0;
	FILE *memory = open_memstream(&data, &size);
	int err = memory ? pprof_write(memory, profile, options) : -ENOMEM;

	if (memory && fclose(memory))
		err = -ENOMEM;
	if (!err && (fwrite(&size, sizeof(size), 1, out) != 1 || fwrite(data, size, 1, out) != 1))
		err = -EIO;
	free(data);
	return err;
}

static _Noreturn void record(struct agent_config *config, const int ends[2])
{
	static const struct format format = { "pprof", .streams = true, .write = write_interval };

	close(ends[0]);
	config->command_output = messages_leave_to_parent();
	config->quits_at_once = config->debuginfod;
	config->output.path = "-";
	config->output.format = &format;
	if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) || !freopen("/dev/null", "r", stdin) ||
	    dup2(ends[1], STDOUT_FILENO) < 0)
		_exit(log_error(EXIT_FAILURE, "can't start the run: %s", strerror(errno)));
	close(ends[1]);
	_exit(agent_run(config));
}

int recorder_start(struct recorder *recorder, struct agent_config config)
{
	int ends[2];
	pid_t pid = pipe2(ends, O_CLOEXEC) ? -1 : fork();

	if (pid < 0)
		return log_error(-errno,
				 "can't start (%s): check the limits on processes and open files",
				 strerror(errno));
	if (!pid)
		record(&config, ends);
	close(ends[1]);
	(void)signal(SIGCHLD, SIG_DFL);
	(void)fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
	(void)fcntl(ends[0], F_SETFL, O_NONBLOCK);
	terminal_set_group(pid);
	*recorder = (struct recorder){ .pid = pid, .pipe = ends[0] };
	return 0;
}

int recorder_read(struct recorder *recorder, struct source *source)
{
	struct buffer *pending = &recorder->pending;
	char *room = buffer_reserve(pending, READ_SIZE);
	ssize_t got = room ? read(recorder->pipe, room, READ_SIZE) : -1;
	size_t size;
	int err = room ? 0 : read_error_log(-ENOMEM, NULL);

	if (!got)
		file_close(&recorder->pipe);
	buffer_resize(pending, pending->size + MAX(got, 0));
	while (!err && pending->size >= sizeof(size)) {
		memcpy(&size, pending->data, sizeof(size));
		if (pending->size - sizeof(size) < size)
			break;
		err = source_add_interval(source, pending->data + sizeof(size), size);
		size += sizeof(size);
		memmove(pending->data, pending->data + size, pending->size - size);
		buffer_resize(pending, pending->size - size);
	}
	return err;
}

int recorder_stop(struct recorder *recorder)
{
	uint64_t patience = clock_monotonic() + QUIET_WAIT;
	int status = 0;

	if (!recorder->pid)
		return 0;
	/* As with Ctrl-C, the command's children get it too. The group may not exist yet. */
	if (kill(-recorder->pid, SIGTERM))
		kill(recorder->pid, SIGTERM);
	terminal_set_group(0);
	while (!waitpid(recorder->pid, &status, WNOHANG)) {
		struct pollfd watches[] = { { recorder->pipe, POLLIN, 0 },
					    { messages_fd(MESSAGES_OUTPUT), POLLIN, 0 } };
		char unwanted[READ_SIZE];

		(void)poll(watches, ARRAY_SIZE(watches), EXIT_POLL_MS);
		if (watches[0].revents && !read(recorder->pipe, unwanted, sizeof(unwanted)))
			file_close(&recorder->pipe);
		messages_read();
		if (clock_monotonic() > patience) {
			dprintf(STDOUT_FILENO,
				"cprof: waiting for the run (process group %d) to end; Ctrl-C leaves it running\n",
				recorder->pid);
			patience = NEVER;
		}
	}
	file_close(&recorder->pipe);
	buffer_free(&recorder->pending);
	if (WIFSIGNALED(status) && WTERMSIG(status) != SIGTERM)
		return log_error(EXIT_FAILURE, "the run was ended by a signal: %s",
				 strsignal(WTERMSIG(status)));
	return WIFEXITED(status) && WEXITSTATUS(status) != 128 + SIGTERM ? WEXITSTATUS(status) : 0;
}
