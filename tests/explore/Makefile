# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# From the top of the checkout, with -f:
#
#   make run     SEEDS random runs from FIRST on; or one SEED, with its log; or a SCENARIO
#   make short   every scenario and a few seeds
#   make mutants the random runs against each edit in mutants/, or those in MUTANTS
#
# DRIVER is the directory of efa_rc's sources, within the checkout.

DRIVER ?= drivers/infiniband/sw/efa_rc
O := build/explore/$(subst /,-,$(DRIVER:/=))
SEEDS ?= 340
FIRST ?= 1
SHORT_SEEDS := 16

HERE := tests/explore
MODULE_SOURCES := $(filter-out %/trace.c %.mod.c,$(wildcard $(DRIVER)/*.c $(DRIVER)/*/*.c))
MODULE_OBJECTS := $(MODULE_SOURCES:$(DRIVER)/%.c=$(O)/module/%.o)
# A hostile host has to find the records in a packet.
RIG_OBJECTS := $(patsubst $(HERE)/%.c,$(O)/rig/%.o,$(wildcard $(HERE)/*/*.c)) \
	$(O)/module/proto/wire.o

CC := clang
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
KERNEL_DIALECT := -std=gnu11 -fno-strict-aliasing -fno-strict-overflow -funsigned-char
CFLAGS = $(KERNEL_DIALECT) -O1 -gdwarf-4 -gline-tables-only -fno-omit-frame-pointer -Wall -Werror \
	-MMD -MP $(SANITIZERS) -D_GNU_SOURCE -include $(HERE)/kernel/kernel.h \
	-Iinclude -Iinclude/uapi -I$(O)/empty -iquote $(HERE) -iquote $(DRIVER)

# The C library needs the real linux/types.h and linux/errno.h.
EMPTY_HEADERS := $(addprefix $(O)/empty/,$(filter-out linux/types.h linux/errno.h,$(sort \
	$(shell sed -n 's/^.include <\(.*\)>/\1/p' $(DRIVER)/*.[ch] $(DRIVER)/*/*.[ch]))))

EXPLORE = $(O)/explore $(O)/efa_rc.so

run: $(EXPLORE)
	@$(EXPLORE) $(SCENARIO:%=-s %) $(if $(KEEP_GOING),-k) \
		$(if $(SEED),-v -f $(SEED),-f $(FIRST) -n $(if $(SCENARIO),1,$(SEEDS)))

short: $(EXPLORE)
	@$(EXPLORE) -s all
	@$(EXPLORE) -n $(SHORT_SEEDS)
	@test "$$($(EXPLORE) 2>/dev/null)" = "$$($(EXPLORE) 2>/dev/null)" || \
		{ echo 'a seed does not repeat its run'; false; }

mutants:
	+@$(HERE)/mutate $(DRIVER) $(SEEDS) $(MUTANTS)

# checkpatch allows no header to define a macro that returns.
$(O)/module/%.o: CFLAGS += '-Dreturn_ptr(p)=return no_free_ptr(p)'

$(O)/module/%.o: $(DRIVER)/%.c $(HERE)/Makefile | $(EMPTY_HEADERS)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) -DMODULE -fPIC -fno-semantic-interposition -c -o $@ $<

$(O)/rig/check/pattern.o: SANITIZERS := -O2

$(O)/rig/%.o: $(HERE)/%.c $(HERE)/Makefile | $(EMPTY_HEADERS)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) -c -o $@ $<

$(EMPTY_HEADERS):
	@install -D -m 644 /dev/null $@

$(O)/efa_rc.so: $(MODULE_OBJECTS)
	@$(CC) $(SANITIZERS) -shared -Wl,-Bsymbolic -o $@ $^

$(O)/explore: $(RIG_OBJECTS)
	@$(CC) $(SANITIZERS) -rdynamic -o $@ $^

.PHONY: run short mutants

-include $(MODULE_OBJECTS:.o=.d) $(RIG_OBJECTS:.o=.d)
