# The integration tests on other kernels, in QEMU guests. `tests/guest/run --help` tells more.

GUESTS ?= 6.1 6.12 arm64
CPUS ?= 2
NATIVE_GUEST := $(if $(filter aarch64,$(ARCH)),arm64,6.1)
RUN_GUEST := tests/guest/run --cpus $(CPUS)

.PHONY: test-bytecode test-kernels test-isolation test-service test-upgrade $(GUESTS:%=test-kernel/%)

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

FIRST_RELEASE := b2f9323
FIRST_DEB := $(BUILD)/first-release/cprof.deb

$(FIRST_DEB): | $(BUILD)/have-build $(BUILD)/have-package
	$(call step,DEB) rm -rf $(@D)/tree && mkdir $(@D)/tree
	$(Q)git archive $(FIRST_RELEASE) | tar -x -C $(@D)/tree
	$(Q)env -u MAKEFLAGS -u BUILD make -s -C $(@D)/tree deb
	$(Q)mv $(@D)/tree/build/cprof_*.deb $@ && rm -rf $(@D)/tree

test-upgrade: ## Upgrade from the first release's package, under systemd in a guest
	$(Q)if ! git cat-file -e '$(FIRST_RELEASE)^{commit}' 2>/dev/null; then \
		echo 'test-upgrade: skipped, as this is not a git clone that has commit $(FIRST_RELEASE)'; \
	else \
		$(MAKE) all workloads $(DEB) $(FIRST_DEB) && \
		$(RUN_GUEST) --systemd $(NATIVE_GUEST) env PYTHONPATH=tests/integration \
			$(call pytest,tests/guest/test_upgrade.py); \
	fi
