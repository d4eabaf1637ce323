# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Installing and packaging, for the top Makefile.

EFA_RC_ONLY ?= n
VERSION := $(shell sed -n 's/^PACKAGE_VERSION=//p' dkms.conf)
PACKAGES := build/packages
PROVIDER ?= n
$(foreach name,EFA_RC_ONLY PROVIDER,\
	$(if $(filter-out y n,$($(name))),$(error $(name) is y or n, and not "$($(name))")))
WITH_PROVIDER := $(filter y,$(PROVIDER))
PROVIDER_OUTPUT ?= $(abspath build/provider)
MAKE_PROVIDER = $(MAKE) -C tools/provider O=$(PROVIDER_OUTPUT) \
	$(if $(RDMA_CORE),RDMA_CORE=$(abspath $(RDMA_CORE))) \
	$(if $(DESTDIR),DESTDIR=$(abspath $(DESTDIR)))
# A package's tree uses what has been fetched for this one.
FOR_PACKAGE = PROVIDER_OUTPUT=$(PROVIDER_OUTPUT) MAKEFLAGS= \
	$(if $(RDMA_CORE),RDMA_CORE=$(abspath $(RDMA_CORE)))
PROVIDER_RELEASE = $(shell $(MAKE_PROVIDER) -s --no-print-directory release)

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
	tools/efa-rc tools/provider

provider:
	$(MAKE_PROVIDER)

install-provider:
	$(MAKE_PROVIDER) install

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
install: $(if $(WITH_PROVIDER),provider)
ifeq ($(DESTDIR),)
	@command -v dkms > /dev/null || { echo "make install needs dkms" >&2; exit 1; }
	@stage=$$(mktemp -d) && trap 'rm -r "$$stage"' EXIT && \
		$(MAKE) -s install-source DESTDIR="$$stage" && \
		"$$stage$(INSTALLED_SOURCE)/packaging/modules" install
endif
	$(MAKE) install-files $(if $(WITH_PROVIDER),install-provider)

storage-modules:
	@packaging/storage-modules '$(KDIR)' '$(KSRC)'

uninstall:
	$(if $(DESTDIR),,packaging/modules remove)
	$(MAKE_PROVIDER) uninstall
	$(RM) -r $(INSTALLED_MANUAL) $(INSTALLED_TOOL) $(INSTALLED_COMMAND)
	$(RM) $(foreach pair,$(INSTALLED_FILES),$(DESTDIR)/usr/$(lastword $(subst :, ,$(pair))))

# A copy, as the packaging tools clean their tree, and write beside it.
package-tree: $(if $(WITH_PROVIDER),provider)
	$(RM) -r $(PACKAGES)/tree
	mkdir -p $(PACKAGES)/tree
	@cp -r --parents $(filter-out packaging/%,$(ALL_SOURCES)) $(PACKAGES)/tree

deb: package-tree
	cd $(PACKAGES)/tree && $(FOR_PACKAGE) DEB_BUILD_PROFILES='$(strip \
		$(if $(filter y,$(EFA_RC_ONLY)),pkg.efa-rc.only) \
		$(if $(WITH_PROVIDER),pkg.efa-rc.provider))' dpkg-buildpackage --build=binary --no-sign

RPMBUILD = cd $(PACKAGES)/tree && $(FOR_PACKAGE) rpmbuild -bb --build-in-place \
	--define '_topdir $(abspath $(PACKAGES))/tree/rpm' \
	--define '_tmppath %{_topdir}' --define '_dbpath %{_topdir}/db' \
	--define '_rpmdir $(abspath $(PACKAGES))' \
	--define '_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' \
	--define 'efa_rc_version $(VERSION)'

rpm: package-tree
	$(RPMBUILD) packaging/efa-rc.spec $(if $(filter y,$(EFA_RC_ONLY)),--with rc_only)
ifdef WITH_PROVIDER
	$(RPMBUILD) packaging/efa-rc-provider.spec --define 'rdma_core $(PROVIDER_RELEASE)'
endif

.PHONY: provider install-provider install-source install-files install storage-modules uninstall \
	package-tree deb rpm
