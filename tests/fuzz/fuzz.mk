# NAME_fuzz.c is a libFuzzer target and corpus/NAME/ holds its seeds. What a run finds, crashes
# too, goes below $(BUILD)/fuzz/, never into the committed corpus.

FUZZ_SECONDS ?= 60
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_CHOSEN := $(or $(ONLY),$(FUZZ_NAMES))
FUZZERS := $(FUZZ_NAMES:%=$(BUILD)/fuzz/%_fuzz)
FUZZ_FLAGS = -timeout=25 -artifact_prefix=$(BUILD)/fuzz/$*- $(ARGS)

.PHONY: fuzz fuzz-replay fuzzers $(FUZZ_NAMES:%=fuzz/%) $(FUZZ_NAMES:%=fuzz-replay/%)

fuzz: $(FUZZ_CHOSEN:%=fuzz/%) ## Fuzz each parser for FUZZ_SECONDS=60 (ONLY=NAME for one)
fuzz-replay: $(FUZZ_CHOSEN:%=fuzz-replay/%) ## Run each committed fuzzing input once
fuzzers: $(FUZZERS)

$(FUZZERS): $(BUILD)/fuzz/%: $(SANITIZED)/tests/fuzz/%.o $(SANITIZED_LIBRARY)
	$(call step,LINK) $(CLANG) $(SANITIZE) -fsanitize=fuzzer $^ $(ALL_LIBS) -o $@

# Standard error is closed for the target alone: libFuzzer and the sanitizers keep their own copy.
$(FUZZ_NAMES:%=fuzz/%): fuzz/%: $(BUILD)/fuzz/%_fuzz
	@mkdir -p $(BUILD)/fuzz/corpus/$*
	$(Q)$< -max_total_time=$(FUZZ_SECONDS) -close_fd_mask=2 -verbosity=0 -print_final_stats=1 \
		$(FUZZ_FLAGS) $(BUILD)/fuzz/corpus/$* $(wildcard tests/fuzz/corpus/$*)

$(FUZZ_NAMES:%=fuzz-replay/%): fuzz-replay/%: $(BUILD)/fuzz/%_fuzz
	$(if $(wildcard tests/fuzz/corpus/$*/*),,$(error tests/fuzz/corpus/$*/ holds no input))
	$(call say,REPLAY,tests/fuzz/corpus/$*) \
		$< $(FUZZ_FLAGS) tests/fuzz/corpus/$*/* >$<.log 2>&1 || { cat $<.log; exit 1; }
