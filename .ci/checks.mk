# Checks of the machine and of the sources. A stamp records each check that has passed.

# Names the packages of one group of .ci/packages that are missing. It installs nothing.
.PRECIOUS: $(BUILD)/have-%
$(BUILD)/have-%:
	$(Q)CC='$(CC)' CLANG='$(CLANG)' BPFTOOL='$(BPFTOOL)' .ci/need-packages $*
	@mkdir -p $(@D) && touch $@

LINT := $(BUILD)/lint
PAGE := userspace/format/page
LINT_FILES := $(shell find $(or $(FILES),.ci bpf debian docs tests userspace vmlinux) \
	\( -name corpus -o -name __pycache__ \) -prune -o -type f -print 2>/dev/null)
# Inside a function call, GNU make 4.3 and later would hand the backslash on to awk.
HASH := \#
scripts_for = $(if $(LINT_FILES),$(shell \
	awk 'FNR == 1 && /^$(HASH)(!| shellcheck shell=).*$(1)/ { print FILENAME } { nextfile }' \
	$(LINT_FILES)))
stamps_of = $(addprefix $(LINT)/,$(addsuffix .$(1),$(2)))
C_FILES := $(filter %.c %.h,$(LINT_FILES))

.PHONY: lint lint-stamps format

lint: ## Check style, likely bugs, includes and circles of calls (FILES=... for some files or folders)
	$(if $(LINT_FILES),,$(error No such files: $(FILES)))
	$(Q)$(MAKE) $(PARALLEL) --keep-going --output-sync lint-stamps

lint-stamps: $(if $(FILES),,$(LINT)/calls) \
	$(call stamps_of,style,$(C_FILES)) $(call stamps_of,tidy,$(filter %.c,$(C_FILES))) \
	$(call stamps_of,shellcheck,$(call scripts_for,sh$$)) \
	$(call stamps_of,eslint,$(filter %.js,$(LINT_FILES))) \
	$(call stamps_of,tsc,$(filter %/tsconfig.json,$(LINT_FILES))) \
	$(call stamps_of,flake8,$(sort $(filter %.py,$(LINT_FILES)) $(call scripts_for,python3)))
	@echo 'lint: no findings'

# tsort names each circle of files that need each other's symbols, and then fails.
$(LINT)/calls: $(call objects_of,$(LIBRARY_SOURCES))
	$(call step,CALLS) nm --extern-only --print-file-name --portability $^ | \
		awk '$$3 == "U" { uses[$$1, $$2] } $$3 != "U" { home[$$2] = $$1 } END { \
			for (use in uses) if (split(use, pair, SUBSEP) && pair[2] in home) \
				print pair[1], home[pair[2]] }' | tsort >$@

format: | $(BUILD)/have-lint ## Lay out the C sources as lint wants them
	$(Q)clang-format -i $(C_FILES)

$(LINT)/%.style: % .clang-format .ci/check-includes | $(BUILD)/have-lint
	$(Q)clang-format --dry-run --Werror $< && .ci/check-includes $<
	@mkdir -p $(@D) && touch $@

TIDY_FLAGS = $(if $(filter bpf/%,$<),$(BPF_FLAGS) -DWALKS_PYTHON=1 -DWALKS_JAVA=1 \
	-DWALKS_JS=1,$(SOURCE_FLAGS))
$(call stamps_of,tidy,$(wildcard userspace/kernel/*.c)): | $(SKELETON)

$(LINT)/%.tidy: % .clang-tidy tests/.clang-tidy | $(BUILD)/have-lint
	$(call step,TIDY,$<) clang-tidy --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	$(Q)$(CLANG) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $@.d $< && touch $@

$(LINT)/%.shellcheck: % | $(BUILD)/have-lint
	$(call step,SHELL,$<) shellcheck --external-sources $< && touch $@

$(LINT)/%.eslint: % .eslintrc.json $(PAGE)/.eslintrc.json | $(BUILD)/have-lint
	$(call step,ESLINT,$<) NODE_PATH=/usr/share/nodejs /usr/bin/eslint --format unix $< && touch $@

$(LINT)/%.tsc: % $(wildcard $(PAGE)/*.js) | $(BUILD)/have-lint
	$(call step,TSC,$<) /usr/bin/tsc --pretty false --project $< && touch $@

$(LINT)/%.flake8: % | $(BUILD)/have-lint
	$(call step,FLAKE8,$<) flake8 --max-line-length=100 $< && touch $@

-include $(wildcard $(call stamps_of,tidy.d,$(C_FILES)))
