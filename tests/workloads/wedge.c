/*
 * wedge FILE: a process whose /proc/PID/maps hangs along with the file system of FILE. At the first
 * line of input, it maps something over a page of FILE that it has written to. The kernel writes
 * the page back first, and holds the lock on the process's memory meanwhile. Its other threads
 * need no such lock: one spins, and one sleeps.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

static FRAME void *keep_spinning(void *unused)
{
	for (;;)
		spin_for(1);
	return unused;
}

static FRAME void *keep_sleeping(void *unused)
{
	for (;;)
		pause();
	return unused;
}

int main(int argc, char **argv)
{
	int file = argc > 1 ? open(argv[1], O_RDWR) : -1, own = open(argv[0], O_RDONLY);
	volatile char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	pthread_t thread;

	if (page == MAP_FAILED || pthread_create(&thread, NULL, keep_spinning, NULL) ||
	    pthread_create(&thread, NULL, keep_sleeping, NULL))
		return 1;
	page[0] = page[0];
	spin_for(0.05);
	rendezvous("ready");
	if (mmap((void *)page, 1, PROT_READ, MAP_PRIVATE | MAP_FIXED, own, 0) == MAP_FAILED)
		return 1;
	rendezvous("done");
	return 0;
}
