/* spike: a light, steady load. A line of input adds a thread that is busy for 3 s. */
#include <pthread.h>
#include <unistd.h>

#include "workload.h"

FRAME void serve(void)
{
	spin(2000000);
}

FRAME void rebuild_index(void)
{
	FOR_CPU_SECONDS(3)
		spin(500000);
}

FRAME void *handle(void *is_steady)
{
	while (is_steady) {
		serve();
		usleep(5000);
	}
	rebuild_index();
	return NULL;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, handle, "");
	rendezvous("ready");
	pthread_create(&thread, NULL, handle, NULL);
	pthread_join(thread, NULL);
	rendezvous("done");
	return 0;
}
