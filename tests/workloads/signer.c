/* signer SECONDS: works under a function whose return address carries a signature, on arm64. */
#include "workload.h"

#ifdef __aarch64__
#define SIGNING __attribute__((target("branch-protection=pac-ret")))
#else
#define SIGNING
#endif

FRAME void inner(double seconds)
{
	spin_for(seconds);
}

SIGNING FRAME void signing(double seconds)
{
	inner(seconds);
}

int main(int argc, char **argv)
{
	signing(number_argument(argc, argv, 1, 1));
	return 0;
}
