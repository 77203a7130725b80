# The integration tests on other kernels, in QEMU guests. `tests/guest/run --help` tells more.

GUESTS ?= 6.1 6.12 arm64
CPUS ?= 2
NATIVE_GUEST := $(if $(filter aarch64,$(ARCH)),arm64,6.1)
RUN_GUEST := tests/guest/run --cpus $(CPUS)

.PHONY: test-bytecode test-kernels test-isolation test-service $(GUESTS:%=test-kernel/%)

test-kernels: $(GUESTS:%=test-kernel/%) ## Run the integration tests in guests (GUESTS, ONLY, CPUS)
test-kernels: $(if $(ONLY),,$(if $(filter $(NATIVE_GUEST),$(GUESTS)),test-isolation))

# A guest is slow to compile the tests, and can't keep the result. Any errors show in the guest.
test-bytecode:
	$(Q)env -u PYTHONDONTWRITEBYTECODE $(PYTEST) --collect-only >/dev/null || true

$(GUESTS:%=test-kernel/%): test-kernel/%: all workloads test-bytecode
	@echo '== Guest $*'
	$(Q)$(RUN_GUEST) $* $(PYTEST)

test-isolation: all workloads ## Check in a guest with isolated CPUs that cprof leaves them alone
	$(Q)tests/guest/run --cpus 3 --append 'isolcpus=1,2 nohz_full=2' $(NATIVE_GUEST) \
		env PYTHONPATH=tests/integration $(call pytest,tests/guest/test_isolation.py)

test-service: all workloads $(DEB) ## Check the package with lintian, and run it under systemd in a guest
	$(Q)lintian --fail-on error --allow-root $(DEB)
	$(Q)$(RUN_GUEST) --systemd $(NATIVE_GUEST) env PYTHONPATH=tests/integration \
		$(call pytest,tests/guest/test_service.py)
