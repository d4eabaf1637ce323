# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

export CONFIG_INFINIBAND_EFA := m
export CONFIG_INFINIBAND_EFA_RC := m

# Our headers replace the kernel's older ones of the same name.
include-dirs := $(wildcard $(src)/include $(src)/include/uapi)
export LINUXINCLUDE := $(include-dirs:%=-I%) $(LINUXINCLUDE)

module-dirs := drivers/infiniband/*/*
ifeq ($(EFA_TEST_MODULES),y)
module-dirs += tests/verbs/* $(if $(CONFIG_KUNIT),tests/kunit/*)
module-dirs += $(if $(EFA_GCOV_SOURCE),tests/gcov)
endif

obj-m += $(patsubst $(src)/%Kbuild,%,$(wildcard $(module-dirs:%=$(src)/%/Kbuild)))
