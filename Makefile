# `make help` lists the targets. The rules stand in .mk files, next to what they build.

VERSION := 0.2.0
BUILD ?= build
ARCH ?= $(shell uname -m)
CLANG ?= clang
PYTHON ?= /usr/bin/python3

CFLAGS ?= -O2 -g
WERROR ?= -Werror
WARNINGS := -Wall -Wextra -Wshadow -Wformat-security $(WERROR)
# What any tool needs in order to read the sources.
SOURCE_FLAGS := -std=gnu11 -pthread -D_GNU_SOURCE -DCPROF_VERSION='"$(VERSION)"' \
	-Iuserspace -I. -isystem $(BUILD)
HARDENING_x86_64 := -fstack-clash-protection -fcf-protection
HARDENING_aarch64 := -mbranch-protection=standard
HARDENING := -fPIE -fstack-protector-strong $(HARDENING_$(ARCH)) \
	$(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
COMPILE_FLAGS := $(SOURCE_FLAGS) $(WARNINGS) $(HARDENING) -ffunction-sections -fdata-sections \
	$(CPPFLAGS) $(CFLAGS)
# Each library that a program does not load shortens its start.
LINK_FLAGS := -pthread -Wl,--as-needed,--gc-sections,-z,relro,-z,now,-z,noexecstack \
	$(CFLAGS) $(LDFLAGS)

# $(call say,LABEL,WHAT) begins a command, and prints one short line in its place unless V=1.
# $(call step,LABEL) does so for the command that makes $@.
Q := $(if $(filter 1,$(V)),,@)
SILENT := $(findstring s,$(firstword -$(MAKEFLAGS)))
say = $(Q)$(if $(Q),$(if $(SILENT),,printf '  %-7s %s\n' $(1) $(2);))
step = @mkdir -p $(@D)$(newline)$(call say,$(1),$(or $(2),$@))
define newline


endef
# Make for a target of many independent steps: on all CPUs, unless the caller gave -j.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
# Ends a command that sudo runs, so that the tree's owner can still change what it made.
GIVE_BACK := $(if $(SUDO_UID),; status=$$?; chown -fRh --from=0 --reference=. $(BUILD) tests; exit $$status)

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.PHONY: all demo clean help

all: ## Build build/cprof and build/cprof-push

demo: ## Install the packages that are missing, build, and profile redis, Python, Java and node (needs sudo)
	$(Q).ci/need-packages --install build demo
	$(Q)$(MAKE) $(PARALLEL) all $(GIVE_BACK)
	$(Q)docs/demo/run $(BUILD) $(GIVE_BACK)

include bpf/bpf.mk userspace/userspace.mk debian/packaging.mk tests/tests.mk .ci/checks.mk

clean: ## Remove all that was built or downloaded
	rm -rf $(BUILD)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
	@echo 'V=1 shows the commands. docs/development.md has the other variables.'
