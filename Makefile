# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
#   make [KDIR=DIR]      the modules, for the running kernel or that in DIR
#   make demo            NVMe over Fabrics between two guests
#   make test            lint, the simulator's unit tests, KUnit, system tests
#   make test K=PATTERN  only the pytest tests that match
#   make test-long       the tests that take too long for CI; also takes K
#   make lint

KDIR ?= /lib/modules/$(shell uname -r)/build
LAB := tools/lab/lab
PYTEST = $(LAB) run pytest -v --durations=10 $(if $(K),-k '$(K)')

modules:
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

clean:
	$(RM) -r build
	if [ -d $(KDIR) ]; then $(MAKE) -C $(KDIR) M=$(CURDIR) clean; fi

demo:
	@tools/lab/demo

lint:
	tools/lab/lint

test-sim:
	$(LAB) run make -j$(shell nproc) -C tools/sim O=/src/build/sim check

test: $(if $(K),,lint test-sim)
	$(PYTEST) -m 'not long'

test-long:
	$(PYTEST) -m long

.PHONY: modules clean demo lint test-sim test test-long
