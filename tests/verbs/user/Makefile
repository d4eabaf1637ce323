# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
#   make O=DIR    build DIR/NAME from each NAME.c, with what it uses of lib/

O ?= ../../../build/user

CFLAGS ?= -O2 -g
# Test cases share a signature, whichever parameters they need.
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror -Wno-unused-parameter \
	-Wmissing-prototypes -MMD -MP -Ilib
LDLIBS := -Wl,--as-needed -lefa -lrdmacm -libverbs -lcmocka

PROGRAMS := $(patsubst %.c,$(O)/%,$(wildcard *.c))
objects = $(patsubst %.c,$(O)/obj/%.o,$(wildcard $(1)))

all: $(PROGRAMS)

$(PROGRAMS): $(O)/%: $(O)/obj/%.o $(O)/lib.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(O)/lib.a $(LDLIBS)

$(O)/cases: $(call objects,cases/*.c)

$(O)/lib.a: $(call objects,lib/*.c)
	@mkdir -p $(@D)
	$(RM) $@
	$(AR) rcs $@ $^

$(O)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) -c -o $@ $<

.PHONY: all

-include $(patsubst %.o,%.d,$(call objects,*.c */*.c))
