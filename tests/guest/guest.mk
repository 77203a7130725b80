# The integration tests on other kernels, in QEMU guests. `tests/guest/run --help` tells more.

GUESTS ?= 6.1 6.12 arm64
CPUS ?= 2
RUN_GUEST := tests/guest/run --cpus $(CPUS)

.PHONY: test-kernels $(GUESTS:%=test-kernel/%)

test-kernels: $(GUESTS:%=test-kernel/%) ## Run the integration tests in guests (GUESTS, ONLY, CPUS)

$(GUESTS:%=test-kernel/%): test-kernel/%: all workloads
	@echo '== Guest $*'
	$(Q)$(RUN_GUEST) $* $(PYTEST)
