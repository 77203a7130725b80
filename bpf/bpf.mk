# The BPF programs, and the skeletons that carry them inside cprof. The source is built for several
# sets of runtimes: see hand_over() in cprof.bpf.c.

BPFTOOL ?= $(shell .ci/find-bpftool)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -DCPROF_ARCH_$(ARCH) -I. \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu
BPF_OBJECTS := cprof cprof_native cprof_java cprof_js cprof_all
WALKS_cprof := PYTHON
WALKS_cprof_native :=
WALKS_cprof_java := PYTHON JAVA
WALKS_cprof_js := JS
WALKS_cprof_all := PYTHON JAVA JS
SKELETON := $(BPF_OBJECTS:%=$(BUILD)/%.skel.h)

$(BPF_OBJECTS:%=$(BUILD)/bpf/%.bpf.o): $(BUILD)/bpf/%.bpf.o: bpf/cprof.bpf.c \
	$(wildcard bpf/*.h bpf/*/*.h vmlinux/*.h) | $(BUILD)/have-build
	$(call step,BPF) $(CLANG) $(BPF_FLAGS) \
		$(foreach kind,PYTHON JAVA JS,-DWALKS_$(kind)=$(if $(filter $(kind),$(WALKS_$*)),1,0)) \
		-g -fdebug-prefix-map=$(CURDIR)=. -Wall -Wextra $(WERROR) -c $< -o $@

# Linking drops the DWARF and keeps the BTF.
$(BPF_OBJECTS:%=$(BUILD)/%.bpf.o): $(BUILD)/%.bpf.o: $(BUILD)/bpf/%.bpf.o
	$(call step,LINK) $(BPFTOOL) gen object $@ $<

# clang-tidy would report leaks in it, as it does not know what libbpf frees.
$(SKELETON): $(BUILD)/%.skel.h: $(BUILD)/%.bpf.o
	$(call step,GEN) { echo '// NOLINTBEGIN' && $(BPFTOOL) gen skeleton $< name $*_bpf && \
		echo '// NOLINTEND'; } >$@
