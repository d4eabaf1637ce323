# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
#   make [KDIR=DIR]      the modules, for the running kernel or that in DIR
#   make install         the modules by DKMS, the efa-rc command and the systemd unit
#   make uninstall
#   make deb, make rpm   the same as a package, in build/packages/
#                        these three take EFA_RC_ONLY=y, to keep the host's efa.ko,
#                        and PROVIDER=y, to add the provider
#   make provider        the libibverbs provider; takes RDMA_CORE, that library's source
#   make install-provider
#   make storage-modules KSRC=DIR
#                        the kernel's own NVMe-oF, iSER and NFS/RDMA, where it lacks them
#   make install-header  efa_verbs.h, among that kernel's headers, for Lustre
#   make uninstall-header
#   make demo            NVMe over Fabrics between two guests
#   make test            lint, the simulator's unit tests, fuzzers, the rig, KUnit, system tests
#   make test K=PATTERN  only the pytest tests that match
#   make test-long       the tests that take too long for CI; also takes K
#   make test-ports      the other kernels, arm64, and the packages in a guest; takes K
#   make test-all        all three
#   make test-fuzz       a short, repeatable run of each fuzzer
#   make fuzz            a long one; takes SECONDS_EACH and FUZZERS
#   make test-explore    the rig of many hosts: every scenario and a few seeds
#   make explore         its random runs; takes SEEDS, FIRST, SEED, SCENARIO and DRIVER
#   make explore-mutants that they find each of the driver's defences when it is taken out
#   make soak            random faults under load; takes FAULTS, SEED and KERNEL
#   make coverage        the lines of the drivers that "make test" runs
#   make bench           what an I/O costs, against TCP, siw and rxe
#   make bench-sharing   the locks and cache lines that four CPUs' queues share
#   make profile         one cell of it, by function; takes PROTOCOL, TRANSPORT, CELL
#   make lint

KDIR ?= /lib/modules/$(shell uname -r)/build
KSRC ?= $(firstword $(wildcard $(KDIR)/source $(dir $(KDIR:/=))source) $(KDIR))
HEADER = $(DESTDIR)$(KSRC)/include/rdma/efa_verbs.h
CELL ?= read,4,1
LAB := tools/lab/lab
PYTEST = $(LAB) run pytest -v --durations=10 $(if $(K),-k '$(K)')
BENCH = $(LAB) run env PYTHONPATH=tools/lab:tests/system python3 -uB
FUZZ = $(LAB) run make -j$(shell nproc) -f tests/fuzz/Makefile \
	$(if $(FUZZERS),FUZZERS='$(FUZZERS)')
EXPLORE = $(LAB) run make -j$(shell nproc) -f tests/explore/Makefile \
	$(foreach name,SEEDS FIRST SEED SCENARIO KEEP_GOING DRIVER MUTANTS,\
		$(if $($(name)),$(name)='$($(name))'))

modules:
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

include packaging/install.mk

clean:
	$(RM) -r build
	if [ -d $(KDIR) ]; then $(MAKE) -C $(KDIR) M=$(CURDIR) clean; fi

# A kernel that has a header of this name keeps it: the interface is the same.
install-header:
	$(if $(wildcard $(KSRC)/include/rdma/ib_verbs.h),,\
		$(error $(KSRC) has no kernel headers; install them, or set KSRC))
	@if [ -e $(HEADER) ] && ! grep -q efa-rc $(HEADER); then \
		echo "keeping the kernel's own $(HEADER)"; \
	else \
		install -vD -m 644 include/rdma/efa_verbs.h $(HEADER); \
	fi

uninstall-header:
	@if grep -sq efa-rc $(HEADER); then rm -v $(HEADER); fi

demo:
	@tools/lab/demo

lint:
	tools/lab/lint

test-sim:
	$(LAB) run make -j$(shell nproc) -C tools/sim O=/src/build/sim check

test-fuzz:
	$(FUZZ) short

fuzz:
	$(FUZZ) -k $(if $(SECONDS_EACH),SECONDS_EACH=$(SECONDS_EACH)) long

test-explore:
	$(EXPLORE) short

explore:
	@$(EXPLORE) run

explore-mutants:
	@$(EXPLORE) mutants

test: $(if $(K),,lint test-sim test-fuzz test-explore)
	$(PYTEST) -m 'not long'

test-long:
	$(PYTEST) -m 'long and not ports'

# The tests have no network, so their kernels and root are fetched first.
test-ports:
	tools/lab/lint all_ports
	$(LAB) build --arch arm64
	$(PYTEST) -m ports

test-all: test test-long test-ports

soak:
	$(PYTEST) -s -m soak --faults=$(or $(FAULTS),500) $(SEED:%=--soak-seed=%) \
		$(KERNEL:%=--kernel=%)

coverage:
	$(RM) -r build/coverage/counts
	$(PYTEST) -m 'not long' --gcov
	$(LAB) run tools/lab/coverage

bench:
	$(BENCH) tests/bench/bench.py

bench-sharing:
	$(BENCH) tests/bench/sharing.py

profile:
	@$(BENCH) tests/bench/profile_cell.py $(or $(PROTOCOL),nvme) $(or $(TRANSPORT),efa) \
		$(CELL)

.PHONY: modules clean install-header uninstall-header demo lint test-sim test-fuzz fuzz test \
	test-long test-ports test-all soak coverage bench bench-sharing profile test-explore \
	explore explore-mutants
