# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
#   make [O=DIR] [RDMA_CORE=DIR]
#   make install, make uninstall
#
# A provider needs headers that libibverbs keeps private, and that change with its releases.
# RDMA_CORE is the source of the installed one, which apt fetches if none is given.

O ?= ../../build/provider
RDMA_CORE ?= $(O)/rdma-core
LIBDIR = $(shell pkg-config --variable=libdir libibverbs)
SOURCES := $(wildcard *.c)
CONFIGURED := $(O)/configured
# libibverbs loads only a file whose name has the version of its private interface.
ABI = $(call setting,IBVERBS_PABI_VERSION)
RELEASE = $(basename $(call setting,PACKAGE_VERSION))
INSTALLED_RELEASE = $(word 3,$(subst ., ,$(shell pkg-config --modversion libibverbs)))

setting = $(shell sed -n 's/^set($(1) "\(.*\)")/\1/p' $(RDMA_CORE)/CMakeLists.txt)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-sign-compare -Wmissing-prototypes

$(O)/provider.so: $(SOURCES) provider.h ../../include/uapi/rdma/efa_rc-abi.h $(CONFIGURED)/done
	$(if $(INSTALLED_RELEASE),,$(error install libibverbs-dev or rdma-core-devel, and pkg-config))
	$(if $(filter $(INSTALLED_RELEASE),$(RELEASE)),,$(error $(RDMA_CORE) has rdma-core \
		$(RELEASE), and this host $(INSTALLED_RELEASE); remove $(O), or give RDMA_CORE))
	$(CC) -std=gnu11 $(WARNINGS) $(CFLAGS) $(CPPFLAGS) -fPIC -fvisibility=hidden -shared \
		-isystem $(CONFIGURED)/include -I../../include/uapi -DRELEASE='"$(RELEASE)"' \
		-o $@ $(SOURCES) $(LDFLAGS) -Wl,-z,defs -libverbs

$(O)/rdma-core/CMakeLists.txt:
	./fetch-rdma-core $(@D)

# Without these options it would ask for libraries and tools that its headers do not need.
$(CONFIGURED)/done: $(RDMA_CORE)/CMakeLists.txt
	$(RM) -r $(@D)
	cmake -S $(RDMA_CORE) -B $(@D) --log-level=ERROR -Wno-dev -DENABLE_RESOLVE_NEIGH=0 \
		-DENABLE_VALGRIND=0 -DNO_MAN_PAGES=1 -DNO_PYVERBS=1
	cmake --build $(@D) --target kern-abi
	touch $@

release: $(RDMA_CORE)/CMakeLists.txt
	@echo $(RELEASE)

install: $(O)/provider.so
	$(MAKE) uninstall
	install -D -m 644 $< $(DESTDIR)$(LIBDIR)/libibverbs/libefa_rc-rdmav$(ABI).so

uninstall:
	$(RM) $(addprefix $(DESTDIR)/usr/,$(addsuffix /libibverbs/libefa_rc-rdmav*.so,lib64 lib/*))

.PHONY: release install uninstall
