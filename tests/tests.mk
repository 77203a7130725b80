# Unit tests, integration tests and benchmarks.

.PHONY: test test-programs unit unit-sanitized integration test-runtimes bench soak
export CPROF_BUILD := $(abspath $(BUILD))

test: ## Install the packages that are missing, build, and run the unit and integration tests
	$(Q).ci/need-packages --install build test
	$(Q)$(MAKE) $(PARALLEL) test-programs $(GIVE_BACK)
	$(Q)$(MAKE) -j1 unit unit-sanitized integration $(GIVE_BACK)

test-programs: all workloads $(BUILD)/unit $(SANITIZED)/unit

UNIT_SOURCES := $(sort $(shell find tests/unit -name '*.c'))
UNIT_FILTER := $(if $(ONLY),--filter '$(ONLY)*')
# Criterion passes when it finds no test.
UNIT_EXISTS = $< --list | grep '^$(firstword $(subst /, ,$(ONLY)))' >/dev/null || \
	{ echo 'No such unit test: see $< --list' >&2; exit 1; }

# Nothing refers to the sections that hold the tests.
$(BUILD)/unit: $(call objects_of,$(UNIT_SOURCES)) $(LIBRARY)
	$(call step,LINK) $(CC) $(LINK_FLAGS) -Wl,--no-gc-sections $^ $(ALL_LIBS) -lcriterion -o $@

$(SANITIZED)/unit: $(call sanitized_objects_of,$(UNIT_SOURCES)) $(SANITIZED_LIBRARY)
	$(call step,LINK) $(CLANG) $(SANITIZE) $^ $(ALL_LIBS) -lcriterion -o $@

unit: $(BUILD)/unit ## Run the unit tests (ONLY=SUITE for some)
	$(Q)$(UNIT_EXISTS)
	$(Q)$< $(UNIT_FILTER)

# A leak is found after Criterion has taken the test's verdict, so any report counts as a failure.
unit-sanitized: $(SANITIZED)/unit ## Run them under ASan and UBSan
	$(Q)$(UNIT_EXISTS)
	$(Q)rm -f $<.report.*
	$(Q)ASAN_OPTIONS=log_path=$(abspath $<).report:allocator_may_return_null=1 \
		UBSAN_OPTIONS=print_stacktrace=1 $< $(UNIT_FILTER); status=$$?; ! grep -hs '' $<.report.* && exit $$status

pytest = $(PYTHON) -m pytest -q -p no:cacheprovider $(1) $(if $(ONLY),-k '$(ONLY)') $(ARGS)
PYTEST := $(call pytest,tests/integration)

# A full run takes three files at a time, and then the tests that are marked alone, one by one.
PYTEST_HERE := $(if $(ONLY)$(ARGS),$(PYTEST), \
	$(PYTEST) -m 'not alone' -n 3 --dist loadfile; status=$$?; $(PYTEST) -m alone && exit $$status)

# The tests need root and BPF. Without them they run in a guest, those marked host_only too.
integration: all workloads ## Run the integration tests (ONLY=EXPRESSION for some)
	$(Q)if [ "$$(id -u)" = 0 ] && $(BUILD)/cprof doctor >/dev/null; then $(PYTEST_HERE); else \
		echo 'BPF cannot be loaded here (see `cprof doctor`), so the tests run in a guest.'; \
		.ci/need-packages --install guest && \
		$(RUN_GUEST) $(NATIVE_GUEST) env CPROF_GUEST=all $(PYTEST); fi

# Each is a folder below $(RUNTIMES), named for its version. A t marks a build without the GIL.
PYTHONS ?= 3.9 3.10 3.12 3.13 3.13t 3.14 3.14t 3.15
JAVAS ?= 8 11 21 25
NODES ?= 18 20 22 24 26
GOS ?= 1.21 1.26
RUNTIMES ?= $(BUILD)/runtimes
PYTHON_PROGRAMS := $(PYTHONS:%=$(abspath $(RUNTIMES))/python-%/bin/python3)
JAVA_HOMES := $(JAVAS:%=$(abspath $(RUNTIMES))/java-%)
NODE_PROGRAMS := $(NODES:%=$(abspath $(RUNTIMES))/node-%/bin/node)
GO_PROGRAMS := $(GOS:%=$(abspath $(RUNTIMES))/go-%/bin/go)

conda = $(if $(shell command -v micromamba),,$(error make test-runtimes needs micromamba on PATH)) \
	$(call say,CONDA,$(notdir $(1))) micromamba create --quiet --yes --override-channels \
	-c conda-forge -p $(1)

$(abspath $(RUNTIMES))/python-%/bin/python3:
	$(call conda,$(@D:/bin=)) $(if $(filter %t,$*),python-freethreading=$(*:t=),python=$*) \
		$(if $(filter 3.13 3.14 3.15,$*),'python_abi=*=*cp$(subst .,,$*)') >/dev/null

$(abspath $(RUNTIMES))/java-%/bin/java:
	$(call conda,$(@D:/bin=).all) openjdk=$* >/dev/null
	$(Q)ln -sfn $(@D:/bin=).all$(if $(filter 8,$*),,/lib/jvm) $(@D:/bin=)

$(abspath $(RUNTIMES))/node-%/bin/node:
	$(call conda,$(@D:/bin=)) nodejs=$* >/dev/null

$(abspath $(RUNTIMES))/go-%/bin/go:
	$(call conda,$(@D:/bin=)) go-nocgo=$* >/dev/null

RUNTIME_TESTS := $(if $(NODES),tests/integration/test_js.py) \
	$(if $(GOS),tests/integration/test_go.py) \
	$(foreach name,$(if $(PYTHONS),python) $(if $(JAVAS),java), \
	tests/integration/test_$(name).py tests/integration/test_$(name)_waits.py)

test-runtimes: all workloads $(PYTHON_PROGRAMS) $(JAVA_HOMES:=/bin/java) $(NODE_PROGRAMS) $(GO_PROGRAMS) ## Test other versions of Python, Java, node and Go (PYTHONS, JAVAS, NODES, GOS; needs micromamba)
	$(Q)CPROF_PYTHONS='$(PYTHON_PROGRAMS)' CPROF_JAVAS='$(JAVA_HOMES)' \
		CPROF_NODES='$(NODE_PROGRAMS)' CPROF_GOS='$(GO_PROGRAMS)' $(call pytest,$(RUNTIME_TESTS))

BENCH_PROGRAMS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/bench/*.c))
BENCHMARKS := $(filter $(if $(ONLY),%/$(ONLY)_bench %/$(ONLY)_bench.py,%_bench %_bench.py), \
	$(BENCH_PROGRAMS) $(wildcard tests/bench/*.py))

$(BENCH_PROGRAMS): $(BUILD)/bench/%: $(BUILD)/tests/bench/%.o $(LIBRARY)
	$(call step,LINK) $(CC) $(LINK_FLAGS) $^ $(ALL_LIBS) -o $@

bench: all workloads $(BENCH_PROGRAMS) ## Run the benchmarks (ONLY=NAME for one)
	$(if $(BENCHMARKS),,$(error No benchmark is called $(ONLY): see tests/bench/*_bench.*))
	$(Q)$(foreach one,$(BENCHMARKS), \
		echo '== $(notdir $(one))' && $(if $(filter %.py,$(one)),$(PYTHON)) $(one) &&) true

soak: all workloads ## Check over 15 minutes of churn that nothing grows
	$(Q)$(PYTHON) tests/bench/soak.py $(ARGS)

include tests/workloads/workloads.mk tests/fuzz/fuzz.mk tests/guest/guest.mk
