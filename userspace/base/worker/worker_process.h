/* The far side of the worker pool: the processes, and the messages on their sockets. */
#pragma once

#include <sys/types.h>

#include "base/worker/worker.h"

struct worker_header {
	int (*run)(const struct worker_message *request, struct worker_message *reply);
	int64_t status;
};

int worker_message_send(int socket, const struct worker_header *header,
			const struct worker_message *message);

/* message->data must be room for WORKER_MAX_DATA bytes. Gives -ECHILD when the peer is gone. */
int worker_message_receive(int socket, struct worker_header *header,
			   struct worker_message *message);

void worker_message_close_fds(struct worker_message *message);

/*
 * The process that forks workers. Forking them from cprof itself would hand its memory, with
 * other programs' stacks in it, to the parsers of foreign files.
 */
struct worker_spawner {
	pid_t pid;
	int socket;
};

int worker_spawner_start(struct worker_spawner *spawner);
void worker_spawner_stop(struct worker_spawner *spawner);

/* Returns the socket of a new worker, which is killed when that is closed or shut down. */
int worker_spawner_spawn(struct worker_spawner *spawner);
