# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# From the top of the checkout, with -f:
#
#   make short   a fixed number of inputs from a fixed seed
#   make long    SECONDS_EACH for each fuzzer, on a corpus that is kept
#
# FUZZERS chooses among them.

FUZZERS ?= packets rings handshake completions admin
SECONDS_EACH ?= 1200

O := build/fuzz
HERE := tests/fuzz
EFA := drivers/infiniband/hw/efa
RC := drivers/infiniband/sw/efa_rc

EFA_SOURCES := $(HERE)/efa/adapter.c $(HERE)/efa/device.c \
	$(patsubst %,$(EFA)/efa_%.c,admin bar cq event features notify pd poll post qp qp_state \
		regs share wq)

PROTO_SOURCES := $(filter-out %/carrier.c %/channel.c %/channel_path.c %/recall.c %/turn.c, \
	$(wildcard $(RC)/proto/*.c))

# For each: its sources, the inputs of its short run, and deep functions that this must reach.
packets_SOURCES := $(wildcard $(HERE)/packets/*.c) $(HERE)/owner.c $(PROTO_SOURCES)
packets_RUNS := 40000
packets_GOALS := $(addprefix efa_rc_,apply_repair apply_notice key_atomic check_tuple read_place \
	grant_released transfers_reread transfers_repair conn_recall srq_take apply_landed \
	transfers_confirm lease_tick replay_fill reads_ask_again retry_accept stripe_split)

rings_SOURCES := $(wildcard $(HERE)/rings/*.c) $(HERE)/owner.c $(PROTO_SOURCES)
rings_RUNS := 15000
rings_GOALS := $(addprefix efa_rc_,window_install window_invalidate pull_follow fetch_copy \
	offer_end loan_returned key_allows_flush key_atomic srq_take)

handshake_SOURCES := $(wildcard $(HERE)/handshake/*.c) \
	$(patsubst %,$(RC)/%.c,cm/handshake cm/message cm/actions cm/endpoint cm/host cm/iw \
		cm/attempt cm/join cm/mirror cm/outage cm/pairing cm/reason)
handshake_RUNS := 100000
handshake_GOALS := $(addprefix efa_rc_,start_qp iw_established iw_refused take_close iw_closed \
	accept closing_pack join_agree join_finish try_all)

completions_SOURCES := $(HERE)/efa/completions.c $(EFA_SOURCES)
completions_RUNS := 15000
completions_GOALS := $(addprefix efa_,complete_recv report_stray poll_parked wq_flush_request)

admin_SOURCES := $(HERE)/efa/admin.c $(EFA_SOURCES)
admin_RUNS := 30000
admin_GOALS := $(addprefix efa_,parse_hints handle_async_event cq_event rq_push qp_read_state)

CC := clang
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
KERNEL_DIALECT := -std=gnu11 -fno-strict-aliasing -fno-strict-overflow -funsigned-char
CFLAGS := $(KERNEL_DIALECT) -O1 -gdwarf-4 -gline-tables-only -fno-inline -Wall -Werror -MMD -MP \
	$(SANITIZERS) -D_GNU_SOURCE -include $(HERE)/shim/shim.h -idirafter $(O)/empty \
	-Iinclude -Iinclude/uapi -iquote $(HERE) -iquote $(EFA) -iquote $(RC)

EMPTY_HEADERS := $(addprefix $(O)/empty/,$(sort \
	$(shell sed -n 's/^.include <\(.*\)>/\1/p' $(EFA)/*.[ch] $(RC)/*.h $(RC)/*/*.[ch])))

objects = $(patsubst %.c,$(O)/%.o,$($(1)_SOURCES) $(HERE)/input.c $(HERE)/shim/shim.c)

short: $(FUZZERS:%=short-%)
long: $(FUZZERS:%=long-%)

# Comparisons see addresses, which differ from run to run, so they do not guide this one.
short-%: $(O)/%
	@$(HERE)/run $< '$($*_GOALS)' -seed=1 -runs=$($*_RUNS) -use_cmp=0 -use_memmem=0

long-%: $(O)/%
	@mkdir -p $<.corpus
	@$(HERE)/run $< '' -max_total_time=$(SECONDS_EACH) $<.corpus

# Only the drivers' own edges count.
$(O)/drivers/%.o: CFLAGS += -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth

$(O)/%.o: %.c $(HERE)/Makefile | $(EMPTY_HEADERS)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) -c -o $@ $<

$(EMPTY_HEADERS):
	@install -D -m 644 /dev/null $@

.SECONDEXPANSION:
$(FUZZERS:%=$(O)/%): $(O)/%: $$(call objects,%)
	@$(CC) $(SANITIZERS) -fsanitize=fuzzer -o $@ $^

.PHONY: short long

-include $(foreach fuzzer,$(FUZZERS),$(patsubst %.o,%.d,$(call objects,$(fuzzer))))
