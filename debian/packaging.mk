# The ways onto a host: an installation, a Debian package, or one static file.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
MANDIR ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions

.PHONY: install uninstall deb static $(PROGRAMS:%=install/%) $(PROGRAMS:%=uninstall/%)

install: $(PROGRAMS:%=install/%) ## Install the programs, services and manuals (PREFIX, DESTDIR)
	$(Q)install -Dm644 systemd/cprof.sysusers '$(DESTDIR)$(SYSUSERSDIR)/cprof.conf'
	$(if $(DESTDIR),,@echo 'To start the service: systemd-sysusers && systemctl enable --now cprof')

# Settings that are there already stay.
$(PROGRAMS:%=install/%): install/%: $(BUILD)/% $(BUILD)/%.bash
	$(call say,INSTALL,'$(DESTDIR)$(BINDIR)/$*') install -Dm755 $< '$(DESTDIR)$(BINDIR)/$*'
	$(Q)install -Dm644 $<.bash '$(DESTDIR)$(COMPLETIONDIR)/$*'
	$(Q)install -Dm644 docs/$*.1 '$(DESTDIR)$(MANDIR)/man1/$*.1'
	$(Q)install -Dm644 systemd/$*.service '$(DESTDIR)$(UNITDIR)/$*.service'
	$(Q)sed -i '/^ExecStart=/ { s|=/usr/bin/|=$(BINDIR)/|; s| /etc/| $(SYSCONFDIR)/|; }' \
		'$(DESTDIR)$(UNITDIR)/$*.service'
	$(Q)test -e '$(DESTDIR)$(SYSCONFDIR)/$*.conf' || \
		install -Dm644 systemd/$*.conf '$(DESTDIR)$(SYSCONFDIR)/$*.conf'

$(PROGRAMS:%=$(BUILD)/%.bash): %.bash: %
	$(call step,GEN) $< --bash-completion >$@

uninstall: $(PROGRAMS:%=uninstall/%) ## Remove them, but not the history or settings that were changed
	$(Q)rm -f '$(DESTDIR)$(SYSUSERSDIR)/cprof.conf'

$(PROGRAMS:%=uninstall/%): uninstall/%:
	$(call say,REMOVE,'$(DESTDIR)$(BINDIR)/$*') rm -f '$(DESTDIR)$(BINDIR)/$*' \
		'$(DESTDIR)$(COMPLETIONDIR)/$*' '$(DESTDIR)$(MANDIR)/man1/$*.1' \
		'$(DESTDIR)$(UNITDIR)/$*.service'
	$(Q)! cmp -s systemd/$*.conf '$(DESTDIR)$(SYSCONFDIR)/$*.conf' || \
		rm '$(DESTDIR)$(SYSCONFDIR)/$*.conf'

DEB := $(BUILD)/cprof_$(VERSION)_$(shell dpkg --print-architecture 2>/dev/null).deb
DEB_SOURCES := Makefile README.md LICENSE .ci bpf debian docs systemd userspace vmlinux

deb: $(DEB) ## Build a Debian package, build/cprof_*.deb

# Debian's tools write into the tree and beside it, so they get a copy. They need not check for
# packages: the build does that, and accepts tools from elsewhere.
$(DEB): $(shell find $(wildcard $(DEB_SOURCES)) -type f) | $(BUILD)/have-build $(BUILD)/have-package
	$(call step,DEB) rm -rf $(BUILD)/deb $(BUILD)/cprof_*.deb && mkdir -p $(BUILD)/deb/cprof
	$(Q)cp -a $(wildcard $(DEB_SOURCES)) tests $(BUILD)/deb/cprof
	$(Q)cd $(BUILD)/deb/cprof && env -u MAKEFLAGS -u BUILD \
		dpkg-buildpackage --build=binary --no-sign --no-check-builddeps >../log 2>&1 || \
		{ tail -n 40 ../log; exit 1; }
	$(Q)cp $(BUILD)/deb/$(@F) $@

static: $(BUILD)/static/cprof ## Build build/static/cprof, one file to copy to a host

# Some builds of elfutils need this.
STATIC_EXTRAS = $(filter /%,$(shell $(CC) -print-file-name=libbz2.a))

# It never loads libdebuginfod, and the linker would warn of glibc's dlopen(). The library comes
# again for libelf_search.c.
$(BUILD)/static/cprof: $(BUILD)/userspace/cli/main.o $(LIBRARY)
	$(call step,LINK) $(CC) -static-pie $(LINK_FLAGS) -Wl,--strip-debug $^ $(CPROF_LIBS) \
		$(STATIC_EXTRAS) $(LIBRARY) -Wl,--wrap=dlopen,--defsym=__wrap_dlopen=abort -o $@
