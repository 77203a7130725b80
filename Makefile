VERSION := 0.1.0
BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(shell PATH=$$PATH:/usr/sbin command -v bpftool)
ARCH ?= $(shell uname -m)

CFLAGS ?= -O2 -g
override CFLAGS += -std=gnu11 -Wall -Wextra -Werror -Wshadow -pthread
override CPPFLAGS += -D_GNU_SOURCE -DCPROF_VERSION='"$(VERSION)"' -Iuserspace -I. -isystem $(BUILD)
LDLIBS := -lbpf -ldw -lelf -lz -llzma -liberty -lseccomp -linih -lm

objects_of = $(patsubst %.c,$(BUILD)/%.o,$(1))
PROGRAM_SOURCES := userspace/cli/main.c userspace/push/main.c
LIBRARY_SOURCES := $(filter-out $(PROGRAM_SOURCES),$(wildcard userspace/*/*.c))
LIBRARY := $(BUILD)/libcprof.a
SKELETON := $(if $(wildcard bpf/cprof.bpf.c),$(BUILD)/cprof.skel.h)

all: $(LIBRARY) $(if $(wildcard userspace/cli/main.c),$(BUILD)/cprof) \
	$(if $(wildcard userspace/push/main.c),$(BUILD)/cprof-push)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/cprof.bpf.o: bpf/cprof.bpf.c $(wildcard bpf/*.h vmlinux/*.h)
	@mkdir -p $(@D)
	$(CLANG) -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Werror -DCPROF_ARCH_$(ARCH) -I. \
		-idirafter /usr/include/$(shell $(CC) -print-multiarch) -c $< -o $@.full
	$(BPFTOOL) gen object $@ $@.full

$(BUILD)/cprof.skel.h: $(BUILD)/cprof.bpf.o
	$(BPFTOOL) gen skeleton $< name cprof_bpf > $@

$(call objects_of,$(wildcard userspace/kernel/*.c)): $(SKELETON)

$(LIBRARY): $(call objects_of,$(LIBRARY_SOURCES))
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/cprof: $(BUILD)/userspace/cli/main.o $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(BUILD)/cprof-push: $(BUILD)/userspace/push/main.o $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcurl -lz -linih -lm -o $@

$(BUILD)/unit: $(call objects_of,$(wildcard tests/unit/*.c)) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -lcurl -lcriterion -o $@

unit: $(BUILD)/unit
	$(BUILD)/unit

clean:
	rm -rf $(BUILD)

include tests/workloads/workloads.mk

.PHONY: all unit clean
.DELETE_ON_ERROR:
-include $(wildcard $(BUILD)/userspace/*/*.d $(BUILD)/tests/*/*.d)
