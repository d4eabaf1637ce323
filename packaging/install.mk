# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Installing and packaging, for the top Makefile.

EFA_RC_ONLY ?= n
VERSION := $(shell sed -n 's/^PACKAGE_VERSION=//p' dkms.conf)
PACKAGES := build/packages

INSTALLED_MANUAL := $(DESTDIR)/usr/share/doc/efa-rc
INSTALLED_TOOL := $(DESTDIR)/usr/share/efa-rc
INSTALLED_SOURCE := $(INSTALLED_TOOL)/source
INSTALLED_COMMAND := $(DESTDIR)/usr/sbin/efa-rc
# Each is SOURCE:DESTINATION.
INSTALLED_FILES := tools/efa-rc/efa-rc.8:share/man/man8/efa-rc.8 \
	tools/efa-rc/efa-rc.bash:share/bash-completion/completions/efa-rc \
	$(foreach unit,$(wildcard packaging/*.service),$(unit):lib/systemd/system/$(notdir $(unit)))

MODULE_SOURCES = Kbuild Kconfig dkms.conf \
	$(addprefix packaging/,modules modprobe.conf register-driver storage-modules) \
	$(shell find drivers include tests/verbs/check tests/verbs/rc -type f \
		\( -name '*.[ch]' -o -name 'K*' -o -name features -o -name probe \) \
		! -name '*.mod.c' ! -name efa_probed.h)
ALL_SOURCES = $(MODULE_SOURCES) Makefile README.md LICENSE Documentation debian packaging \
	tools/efa-rc

install-source:
	$(RM) -r $(INSTALLED_SOURCE)
	mkdir -p $(INSTALLED_SOURCE)
	@cp --parents $(MODULE_SOURCES) $(INSTALLED_SOURCE)
	sed -i 's/^EFA_RC_ONLY=.*/EFA_RC_ONLY=$(EFA_RC_ONLY)/' $(INSTALLED_SOURCE)/dkms.conf

install-files: install-source
	install -D -m 644 -t $(INSTALLED_MANUAL) README.md Documentation/*.rst Documentation/*.svg
	$(RM) -r $(INSTALLED_MANUAL)/examples
	install -D -t $(INSTALLED_TOOL) tools/efa-rc/efa-rc
	install -D -m 644 -t $(INSTALLED_TOOL)/efarc tools/efa-rc/efarc/*.py
	mkdir -p $(dir $(INSTALLED_COMMAND))
	ln -sf ../share/efa-rc/efa-rc $(INSTALLED_COMMAND)
	@for pair in $(INSTALLED_FILES); do \
		install -vD -m 644 $${pair%:*} $(DESTDIR)/usr/$${pair#*:} || exit; \
	done

# The modules first, so that nothing changes if they do not build.
install:
ifeq ($(DESTDIR),)
	@command -v dkms > /dev/null || { echo "make install needs dkms" >&2; exit 1; }
	@stage=$$(mktemp -d) && trap 'rm -r "$$stage"' EXIT && \
		$(MAKE) -s install-source DESTDIR="$$stage" && \
		"$$stage$(INSTALLED_SOURCE)/packaging/modules" install
endif
	$(MAKE) install-files

storage-modules:
	@packaging/storage-modules '$(KDIR)' '$(KSRC)'

uninstall:
	$(if $(DESTDIR),,packaging/modules remove)
	$(RM) -r $(INSTALLED_MANUAL) $(INSTALLED_TOOL) $(INSTALLED_COMMAND)
	$(RM) $(foreach pair,$(INSTALLED_FILES),$(DESTDIR)/usr/$(lastword $(subst :, ,$(pair))))

# A copy, as the packaging tools clean their tree, and write beside it.
package-tree:
	$(RM) -r $(PACKAGES)/tree
	mkdir -p $(PACKAGES)/tree
	@cp -r --parents $(filter-out packaging/%,$(ALL_SOURCES)) $(PACKAGES)/tree

deb: package-tree
	cd $(PACKAGES)/tree && dpkg-buildpackage --build=binary --no-sign \
		$(if $(filter y,$(EFA_RC_ONLY)),--build-profiles=pkg.efa-rc.only)

rpm: package-tree
	cd $(PACKAGES)/tree && rpmbuild -bb --build-in-place packaging/efa-rc.spec \
		--define '_topdir $(abspath $(PACKAGES))/tree/rpm' \
		--define '_tmppath %{_topdir}' --define '_dbpath %{_topdir}/db' \
		--define '_rpmdir $(abspath $(PACKAGES))' \
		--define '_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' \
		--define 'efa_rc_version $(VERSION)' $(if $(filter y,$(EFA_RC_ONLY)),--with rc_only)

.PHONY: install-source install-files install storage-modules uninstall package-tree deb rpm
