# The programs and the library that they share with the tests. Any .c file in a folder is picked up.

PROGRAMS := cprof cprof-push
CPROF_LIBS := -lbpf -ldw -lelf -lz -lzstd -llzma -liberty -lseccomp -linih -lncursesw -ltinfo -lm
PUSH_LIBS := -lcurl -lz -linih -lm
ALL_LIBS := $(CPROF_LIBS) -lcurl

# Every source can be compiled twice: as it ships, and below $(SANITIZED) for tests and fuzzing.
SANITIZED := $(BUILD)/sanitized
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
objects_of = $(patsubst %.c,$(BUILD)/%.o,$(1))
sanitized_objects_of = $(patsubst %.c,$(SANITIZED)/%.o,$(1))
both_objects_of = $(call objects_of,$(1)) $(call sanitized_objects_of,$(1))

SOURCE_FOLDERS := $(shell find userspace -type d)
LIBRARY_SOURCES := $(filter-out %/main.c,$(wildcard $(SOURCE_FOLDERS:%=%/*.c)))
LIBRARY := $(BUILD)/libcprof.a
SANITIZED_LIBRARY := $(SANITIZED)/libcprof.a

all: $(PROGRAMS:%=$(BUILD)/%)

$(BUILD)/%.o: %.c Makefile | $(BUILD)/have-build
	$(call step,CC) $(CC) $(COMPILE_FLAGS) -MD -MP -c $< -o $@

$(SANITIZED)/%.o: %.c Makefile | $(BUILD)/have-build
	$(call step,CC) $(CLANG) $(SOURCE_FLAGS) $(WARNINGS) $(SANITIZE) -fsanitize=fuzzer-no-link \
		-MD -MP -c $< -o $@

$(call both_objects_of,$(wildcard userspace/kernel/*.c)): | $(SKELETON)

# The compiler does not list the files that .incbin embeds.
$(call both_objects_of,$(shell grep -rlF --include='*.c' .incbin userspace)): \
	$(wildcard userspace/format/page/page*)

# The folders are prerequisites so that the object of a deleted source leaves the library.
$(LIBRARY): $(call objects_of,$(LIBRARY_SOURCES))
$(SANITIZED_LIBRARY): $(call sanitized_objects_of,$(LIBRARY_SOURCES))
$(LIBRARY) $(SANITIZED_LIBRARY): $(SOURCE_FOLDERS)
	$(call step,AR) rm -f $@ && $(AR) rcs $@ $(filter %.o,$^)

$(BUILD)/cprof: $(BUILD)/userspace/cli/main.o $(LIBRARY)
	$(call step,LINK) $(CC) -pie $(LINK_FLAGS) $^ $(CPROF_LIBS) -o $@

$(BUILD)/cprof-push: $(BUILD)/userspace/push/main.o $(LIBRARY)
	$(call step,LINK) $(CC) -pie $(LINK_FLAGS) $^ $(PUSH_LIBS) -o $@

-include $(shell find $(foreach tree,$(BUILD) $(SANITIZED),$(tree)/userspace $(tree)/tests) \
	-name '*.d' 2>/dev/null)
