/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * As much of the wire format as the fabric reads or writes itself.
 * Documentation/wire-protocol.rst is the specification.
 */
#ifndef EFA_RC_FABRIC_WIRE_H
#define EFA_RC_FABRIC_WIRE_H

#include <linux/bits.h>
#include <linux/types.h>

#define EFA_RC_HDR_SIZE		40
#define EFA_RC_MIN_PACKET	1024
#define EFA_RC_MAX_PACKET	9216
/* The one type of packet that is for no path. */
#define EFA_RC_PACKET_PROBE	3
/* The verbs give the top bit of a Q_Key a meaning of its own. */
#define EFA_RC_MAX_QKEY		S32_MAX

/* The immediate of a direct WRITE. */
#define EFA_RC_IMM_HANDLE	GENMASK(31, 16)
#define EFA_RC_IMM_SEQ		GENMASK(15, 0)

/* Direct operations: a grant's flags, and capabilities in the handshake. */
#define EFA_RC_DIRECT_READ	BIT(0)
#define EFA_RC_DIRECT_WRITE	BIT(1)
#define EFA_RC_DIRECT_ALL	(EFA_RC_DIRECT_READ | EFA_RC_DIRECT_WRITE)

/* The sender's queue pair is an application's, which pulls what it is lent. */
#define EFA_RC_FEATURE_USER	BIT(0)

/* How every packet's header starts. */
struct efa_rc_route {
	u8 type;
	u8 opaque;
	__le16 handle;
	/* A path's owner would rather have the earlier one first. */
	__le32 seq;
};

/* An SRD queue pair. */
struct efa_rc_msg_address {
	__le32 qpn;
	__le32 qkey;
};

/* An adapter, and where to probe it. */
struct efa_rc_msg_adapter {
	u8 gid[16];
	struct efa_rc_msg_address address;
	__le64 probe_addr;
	__le32 probe_key;
	u8 direct;
	u8 reserved;
	/* EFA_RC_FEATURE_*, in a HELLO. */
	__le16 features;
};

#endif /* EFA_RC_FABRIC_WIRE_H */
