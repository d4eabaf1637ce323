# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
#   make O=DIR          build DIR/efa-sim
#   make O=DIR check    build and run the unit tests, with ASan and UBSan

O ?= ../../build/sim
TESTS := ../../tests/sim
LIBRARIES := glib-2.0 json-c

CFLAGS ?= -O2 -g
# Callbacks share a signature, whichever parameters they need.
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror -Wno-unused-parameter \
	-Wmissing-prototypes -fno-strict-aliasing -MMD -MP \
	$(shell pkg-config --cflags $(LIBRARIES))
LDLIBS := $(shell pkg-config --libs $(LIBRARIES))
CHECK_FLAGS := -g -fsanitize=address,undefined -fno-sanitize-recover=all

SOURCES := $(wildcard *.c)
OBJECTS := $(SOURCES:%.c=$(O)/obj/%.o)
CHECK_OBJECTS := $(patsubst %.c,$(O)/check/%.o,$(filter-out main.c,$(SOURCES))) \
	$(patsubst $(TESTS)/%.c,$(O)/check/tests/%.o,$(wildcard $(TESTS)/*.c))

$(O)/efa-sim: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(O)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) -c -o $@ $<

$(O)/efa-sim-tests: $(CHECK_OBJECTS)
	$(CC) $(CHECK_FLAGS) -o $@ $^ $(LDLIBS)

$(O)/check/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CHECK_FLAGS) -c -o $@ $<

$(O)/check/tests/%.o: $(TESTS)/%.c Makefile
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CHECK_FLAGS) -I. -c -o $@ $<

check: $(O)/efa-sim-tests $(O)/efa-sim
	EFA_SIM=$(O)/efa-sim $(O)/efa-sim-tests

clean:
	$(RM) -r $(O)/obj $(O)/check $(O)/efa-sim $(O)/efa-sim-tests

.PHONY: check clean

-include $(OBJECTS:.o=.d) $(CHECK_OBJECTS:.o=.d)
