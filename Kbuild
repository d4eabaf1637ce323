# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

needed := 64BIT INET INFINIBAND INFINIBAND_ADDR_TRANS INFINIBAND_VIRT_DMA CRC_T10DIF
ifneq ($(EFA_RC_ONLY),y)
needed += INFINIBAND_USER_ACCESS PCI_MSI NET_DEVLINK CRC16
module-dirs := drivers/infiniband/hw/efa
endif
export CONFIG_INFINIBAND_EFA := m
export CONFIG_INFINIBAND_EFA_RC := m

# "make clean" reads this file without the kernel's configuration.
lacking := $(strip $(foreach option,$(needed:%=CONFIG_%),$(if $($(option)),,$(option))))
ifneq ($(and $(CONFIG_MODULES),$(lacking)),)
$(error efa-rc needs a kernel with $(lacking))
endif

# The fast path counts on spinlocks that turn interrupts off.
ifdef CONFIG_PREEMPT_RT
$(error efa-rc needs a kernel without CONFIG_PREEMPT_RT)
endif

# Our headers replace the kernel's older ones of the same name.
include-dirs := $(wildcard $(src)/include $(src)/include/uapi)
export LINUXINCLUDE := $(include-dirs:%=-I%) $(LINUXINCLUDE)

module-dirs += drivers/infiniband/sw/efa_rc
ifeq ($(EFA_TEST_MODULES),y)
module-dirs += tests/verbs/* $(if $(CONFIG_KUNIT),tests/kunit/*)
module-dirs += $(if $(EFA_GCOV_SOURCE),tests/gcov)
else ifeq ($(EFA_CHECK_MODULES),y)
module-dirs += tests/verbs/check tests/verbs/rc
endif

obj-m += $(patsubst $(src)/%Kbuild,%,$(wildcard $(module-dirs:%=$(src)/%/Kbuild)))
