# The programs that integration tests profile. NAME.c becomes $(WORKLOADS)/NAME, built as stock
# programs are: optimised, with no frame pointers. libNAME.c becomes libNAME.so. A line
# " * Variants: fp static" in the source also builds NAME-fp and NAME-static.

WORKLOADS := $(BUILD)/workloads
WORKLOAD_CFLAGS := -std=gnu11 -D_GNU_SOURCE -O2 -g -Wall -Wextra $(WERROR) -pthread \
	-fomit-frame-pointer -fno-optimize-sibling-calls -fasynchronous-unwind-tables

VARIANT_fp := -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer
VARIANT_nopie := -fno-pie -no-pie
VARIANT_static := -static
VARIANT_staticpie := -static-pie
VARIANT_lld := -fuse-ld=lld
VARIANT_stripped := -s
VARIANT_lazy := -Wl,-z,lazy
VARIANT_debugframe := -fno-asynchronous-unwind-tables -fno-unwind-tables
VARIANT_aligned := -Wl,-z,max-page-size=0x200000
VARIANT_exported := -rdynamic
VARIANT_exportedlld := -rdynamic -fuse-ld=lld
VARIANT_other := -DOTHER

# $(1): the source's name, $(2): a variant or nothing
define workload_rule
$(eval workload := $(WORKLOADS)/$(1)$(if $(2),-$(2))$(if $(filter lib%,$(1)),.so))
workloads: $(workload)
$(workload): tests/workloads/$(1).c $(wildcard tests/workloads/*.h) | $(BUILD)/have-build
	$$(call step,CC) $$(CC) $$(WORKLOAD_CFLAGS) $$(VARIANT_$(2)) \
		$(if $(filter lib%,$(1)),-shared -fPIC) $$< -o $$@
endef

$(foreach name,$(basename $(notdir $(wildcard tests/workloads/*.c))), \
	$(eval $(call workload_rule,$(name),)) \
	$(foreach variant,$(shell sed -n 's/^ \* Variants://p' tests/workloads/$(name).c), \
		$(eval $(call workload_rule,$(name),$(variant)))))

# The Java programs, and their bytecode as text, by which tests judge what may call what.
workloads: $(WORKLOADS)/java/bytecode.txt
$(WORKLOADS)/java/bytecode.txt: $(wildcard tests/workloads/java/*.java) | $(BUILD)/have-build
	$(call step,JAVAC) javac --release 8 -Xlint:all,-options $(WERROR) -d $(@D) $^
	$(Q)javap -c -p $(@D)/shop/*.class >$@

.PHONY: workloads
workloads: ## Build the programs that the tests profile
