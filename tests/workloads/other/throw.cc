// throw SECONDS: throws exceptions through a frame that has a destructor to run.
#include <stdexcept>

#include "../workload.h"

struct guard {
	~guard()
	{
		__asm__ volatile("");
	}
};

extern "C" FRAME void thrower()
{
	throw std::runtime_error("thrown");
}

extern "C" FRAME void in_throw()
{
	guard unused;

	thrower();
}

int main(int argc, char **argv)
{
	FOR_CPU_SECONDS(number_argument(argc, argv, 1, 1))
		for (int i = 0; i < 100; i++)
			try {
				in_throw();
			} catch (const std::exception &) {
			}
}
