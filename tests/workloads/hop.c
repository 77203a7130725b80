/* hop CPU: works where it was started, and then on that CPU. */
#include <sched.h>

#include "workload.h"

FRAME void before_the_hop(void)
{
	spin_for(0.1);
}

FRAME void after_the_hop(void)
{
	spin_for(0.2);
}

int main(int argc, char **argv)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET((int)number_argument(argc, argv, 1, 0), &cpus);
	before_the_hop();
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		return 1;
	after_the_hop();
	return 0;
}
