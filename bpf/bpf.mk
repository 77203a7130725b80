# The BPF programs, and the skeletons that carry them inside cprof. The source is built twice: see
# jit_walker in cprof.bpf.c.

BPFTOOL ?= $(shell .ci/find-bpftool)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -DCPROF_ARCH_$(ARCH) -I. \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu
BPF_OBJECTS := cprof cprof_jit
SKELETON := $(BPF_OBJECTS:%=$(BUILD)/%.skel.h)

$(BPF_OBJECTS:%=$(BUILD)/bpf/%.bpf.o): $(BUILD)/bpf/%.bpf.o: bpf/cprof.bpf.c \
	$(wildcard bpf/*.h bpf/*/*.h vmlinux/*.h) | $(BUILD)/have-build
	$(call step,BPF) $(CLANG) $(BPF_FLAGS) -DWALKS_JIT_CODE=$(if $(filter %_jit,$*),1,0) \
		-g -fdebug-prefix-map=$(CURDIR)=. -Wall -Wextra $(WERROR) -c $< -o $@

# Linking drops the DWARF and keeps the BTF.
$(BPF_OBJECTS:%=$(BUILD)/%.bpf.o): $(BUILD)/%.bpf.o: $(BUILD)/bpf/%.bpf.o
	$(call step,LINK) $(BPFTOOL) gen object $@ $<

# clang-tidy would report leaks in it, as it does not know what libbpf frees.
$(SKELETON): $(BUILD)/%.skel.h: $(BUILD)/%.bpf.o
	$(call step,GEN) { echo '// NOLINTBEGIN' && $(BPFTOOL) gen skeleton $< name $*_bpf && \
		echo '// NOLINTEND'; } >$@
