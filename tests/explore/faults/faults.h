/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What can go wrong. Each harmful fault tells the checker whom it touches. */
#ifndef FAULTS_H
#define FAULTS_H

#include "adapter/adapter.h"
#include "check/check.h"

/* Return: whether it found anything to strike. */
struct fault {
	const char *name;
	unsigned int weight;
	bool (*strike)(struct host *host);
};

/* Each list ends with an empty entry. The first is for any host, and ends no connection. */
extern const struct fault quirks[], mishaps[], attacks[];

/* mishaps.c */
struct end *any_end(struct host *host);
struct adapter *any_adapter(struct host *host);
struct srd_qp *any_lane(struct adapter *adapter);
void cut(struct host *a, struct host *b, u64 srd_time, u64 tcp_time);
void take_out(struct adapter *adapter, bool dies, u64 unnoticed, u64 time);
void cut_off(struct adapter *adapter, u64 time);
void power_off(struct host *host, u64 time);

/* wiretap.c */
enum bending { BEND_NOTHING, BEND_PACKETS, BEND_HALVES, BEND_HANDSHAKES, BENDINGS };

/* What a hostile host has learned by taking part, of the last host that it has talked to. */
struct knowledge {
	u64 bends_until[BENDINGS];
	/* Its last packet. */
	struct datagram packet;
	/* Its last two grants. */
	struct adapter *lender;
	u64 granted[2];
	u32 granted_key;
	/* Its last HELLO. */
	void *hello;
	size_t hello_length;
};

/* The last that an adapter has had from a host that is not hostile, which one could guess. */
struct overheard {
	u32 qpn, qkey, seq;
	u16 handle;
};

extern struct knowledge knowledge[MAX_HOSTS];
extern struct overheard overheard[MAX_HOSTS][MAX_ADAPTERS];
void wiretap_start(void);
void bend_packet(void *packet, u32 len);
void aim_packet(void *packet, const struct overheard *at);
u32 immediate_for(u16 handle, u32 seq);

/* dialer.c */
enum false_hello {
	/* Of a GID. */
	HELLO_SILENT_GID,
	HELLO_INVALID_GID,
	/* Of a victim's GID, with a queue pair that is missing, never ready, or a lane. */
	HELLO_MISSING_QP,
	HELLO_UNREADY_QP,
	HELLO_VICTIMS_LANE,
	/* The probe finds the victim's lane, and the connection's packets no receive. */
	HELLO_UNREADY_LATER,
	HELLO_NO_READY,
	HELLO_CUT_SHORT,
	HELLO_NOISE,
	FALSE_HELLOS
};

bool send_false_hello(struct host *host, struct host *to, enum false_hello kind,
		      struct adapter *victim);
void call_in_silence(struct host *host, struct host *to, u64 time);

/* attacks.c */
bool guess_addresses(struct host *host);
bool forge_immediates(struct host *host);

#endif /* FAULTS_H */
