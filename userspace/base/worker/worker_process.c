#include "base/worker/worker_process.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

#define SOCKET_FD 3
#define REAP_PATIENCE (200 * MILLISECOND)

union control {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int) * WORKER_MAX_FDS)];
};

int worker_message_send(int socket, const struct worker_header *header,
			const struct worker_message *message)
{
	struct iovec parts[] = { { (void *)header, sizeof(*header) },
				 { message->data, message->size } };
	struct msghdr packet = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	size_t fd_bytes = message->fd_count * sizeof(int);
	union control control = { .room = { 0 } };

	if (fd_bytes) {
		control.header.cmsg_len = CMSG_LEN(fd_bytes);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.room + CMSG_LEN(0), message->fds, fd_bytes);
		packet.msg_control = &control;
		packet.msg_controllen = CMSG_SPACE(fd_bytes);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int worker_message_receive(int socket, struct worker_header *header, struct worker_message *message)
{
	struct iovec parts[] = { { header, sizeof(*header) }, { message->data, WORKER_MAX_DATA } };
	union control control = { .room = { 0 } };
	struct msghdr packet = { .msg_iov = parts,
				 .msg_iovlen = ARRAY_SIZE(parts),
				 .msg_control = &control,
				 .msg_controllen = sizeof(control) };
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC));

	message->size = message->fd_count = 0;
	if (size < (ssize_t)sizeof(*header))
		return -ECHILD;
	if (packet.msg_controllen) {
		message->fd_count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(message->fds, control.room + CMSG_LEN(0), message->fd_count * sizeof(int));
	}
	if (packet.msg_flags & MSG_CTRUNC) {
		worker_message_close_fds(message);
		return -EMFILE;
	}
	message->size = size - sizeof(*header);
	return 0;
}

void worker_message_close_fds(struct worker_message *message)
{
	while (message->fd_count)
		file_close(&message->fds[--message->fd_count]);
}

/* Leaves a new process with its socket as SOCKET_FD, and ties its life to its parent's. */
static void detach(int socket, pid_t parent, const char *name)
{
	int null;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent || dup2(socket, SOCKET_FD) < 0)
		_exit(1);
	closefrom(SOCKET_FD + 1);
	null = open("/dev/null", O_RDWR);
	for (int fd = 0; fd < SOCKET_FD; fd++)
		if (null < 0 || dup2(null, fd) < 0)
			close(fd);
	if (null > SOCKET_FD)
		close(null);
	prctl(PR_SET_NAME, name);
}

/* --stalls takes a wait in recvmsg(), or in a poll() of one socket, for one on a slow peer. */
static int await_job(struct worker_header *header, struct worker_message *request)
{
	(void)poll((struct pollfd[]){ { SOCKET_FD, POLLIN, 0 }, { .fd = -1 } }, 2, -1);
	return worker_message_receive(SOCKET_FD, header, request);
}

static _Noreturn void serve_jobs(void)
{
	static _Alignas(16) char request_data[WORKER_MAX_DATA], reply_data[WORKER_MAX_DATA];
	struct worker_message request = { .data = request_data };
	struct worker_header header;

	/* Left to itself, malloc raises this after a large job, and keeps what later ones free. */
	(void)mallopt(M_MMAP_THRESHOLD, 128 * KIB);
	while (!await_job(&header, &request)) {
		struct worker_message reply = { .data = memset(reply_data, 0, sizeof(reply_data)) };

		header.status = header.run(&request, &reply);
		worker_message_close_fds(&request);
		if (worker_message_send(SOCKET_FD, &header, &reply))
			break;
		worker_message_close_fds(&reply);
	}
	_exit(0);
}

#define MAX_CHILDREN 64

/* The spawner's view of its workers. watch[0] is cprof's socket, watch[1] is for SIGCHLD. */
struct children {
	struct pollfd watch[2 + MAX_CHILDREN];
	pid_t pids[2 + MAX_CHILDREN];
	size_t end;
};

static void forget_child(struct children *children, size_t i)
{
	close(children->watch[i].fd);
	children->end--;
	children->watch[i] = children->watch[children->end];
	children->pids[i] = children->pids[children->end];
}

/* Reaping, unlike ignoring SIGCHLD, adds the workers' CPU time to cprof's. */
static bool reap_children(struct children *children)
{
	struct signalfd_siginfo signal;
	pid_t pid;

	while (read(children->watch[1].fd, &signal, sizeof(signal)) > 0)
		continue;
	while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
		for (size_t i = children->end; i-- > 2;)
			if (children->pids[i] == pid)
				forget_child(children, i);
	return pid < 0;
}

static bool fork_child(struct children *children)
{
	char data[WORKER_MAX_DATA];
	struct worker_message message = { .data = data };
	struct worker_header header;
	pid_t self = getpid(), pid = -1;

	if (worker_message_receive(SOCKET_FD, &header, &message) || !message.fd_count)
		return false;
	if (children->end < ARRAY_SIZE(children->pids))
		pid = fork();
	if (pid == 0) {
		detach(message.fds[0], self, "cprof-worker");
		serve_jobs();
	}
	if (pid < 0) {
		worker_message_close_fds(&message);
		return true;
	}
	children->watch[children->end] = (struct pollfd){ message.fds[0], POLLRDHUP, 0 };
	children->pids[children->end++] = pid;
	return true;
}

static _Noreturn void serve_spawns(void)
{
	struct children children = { .watch[0] = { SOCKET_FD, POLLIN, 0 }, .end = 2 };
	uint64_t deadline;
	sigset_t signals;

	/* A terminal and systemd signal the whole group, and cprof needs its workers to the end. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGQUIT);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	(void)signal(SIGCHLD, SIG_DFL);
	(void)signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	children.watch[1] = (struct pollfd){ signalfd(-1, &signals, SFD_NONBLOCK), POLLIN, 0 };

	for (bool serving = true; serving;) {
		if (poll(children.watch, children.end, -1) < 0)
			continue;
		for (size_t i = children.end; i-- > 2;) {
			if (children.watch[i].revents) {
				kill(children.pids[i], SIGKILL);
				forget_child(&children, i);
			}
		}
		reap_children(&children);
		serving = !children.watch[0].revents || fork_child(&children);
	}
	for (size_t i = 2; i < children.end; i++)
		kill(children.pids[i], SIGKILL);
	/* A worker in a hung file system may not die. */
	deadline = clock_monotonic() + REAP_PATIENCE;
	while (!reap_children(&children) &&
	       poll(&children.watch[1], 1, clock_timeout_ms(deadline)) > 0)
		continue;
	_exit(0);
}

int worker_spawner_start(struct worker_spawner *spawner)
{
	pid_t self = getpid();
	int pair[2], err;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return -errno;
	spawner->pid = fork();
	if (spawner->pid == 0) {
		close(pair[0]);
		detach(pair[1], self, "cprof-spawner");
		serve_spawns();
	}
	err = spawner->pid < 0 ? -errno : 0;
	close(pair[1]);
	spawner->socket = pair[0];
	if (err)
		file_close(&spawner->socket);
	return err;
}

void worker_spawner_stop(struct worker_spawner *spawner)
{
	/* Not close(2) alone: a child of cprof may hold a copy of the socket. */
	shutdown(spawner->socket, SHUT_RDWR);
	file_close(&spawner->socket);
	TEMP_FAILURE_RETRY(waitpid(spawner->pid, NULL, 0));
}

int worker_spawner_spawn(struct worker_spawner *spawner)
{
	struct worker_message message = { .fd_count = 1 };
	int pair[2], err;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return -errno;
	message.fds[0] = pair[1];
	err = worker_message_send(spawner->socket, &(struct worker_header){ 0 }, &message);
	close(pair[1]);
	if (err)
		close(pair[0]);
	return err ? err : pair[0];
}
