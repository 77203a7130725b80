# The BPF program, and the skeleton that carries it inside cprof.

BPFTOOL ?= $(shell .ci/find-bpftool)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -DCPROF_ARCH_$(ARCH) -I. \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu
SKELETON := $(BUILD)/cprof.skel.h

$(BUILD)/bpf/cprof.bpf.o: bpf/cprof.bpf.c $(wildcard bpf/*.h bpf/*/*.h vmlinux/*.h) \
	| $(BUILD)/have-build
	$(call step,BPF) $(CLANG) $(BPF_FLAGS) -g -fdebug-prefix-map=$(CURDIR)=. \
		-Wall -Wextra $(WERROR) -c $< -o $@

# Linking drops the DWARF and keeps the BTF.
$(BUILD)/cprof.bpf.o: $(BUILD)/bpf/cprof.bpf.o
	$(call step,LINK) $(BPFTOOL) gen object $@ $<

# clang-tidy would report leaks in it, as it does not know what libbpf frees.
$(BUILD)/cprof.skel.h: $(BUILD)/cprof.bpf.o
	$(call step,GEN) { echo '// NOLINTBEGIN' && $(BPFTOOL) gen skeleton $< name cprof_bpf && \
		echo '// NOLINTEND'; } >$@
