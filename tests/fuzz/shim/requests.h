/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The verbs' requests, completions and MRs, for the fuzzers and the rig. */

#define ib_virt_dma_to_ptr(addr)	((void *)(uintptr_t)(addr))

enum ib_mr_type { IB_MR_TYPE_MEM_REG, IB_MR_TYPE_INTEGRITY, IB_MR_TYPE_USER };
enum ib_wr_opcode {
	IB_WR_SEND, IB_WR_SEND_WITH_IMM, IB_WR_SEND_WITH_INV, IB_WR_RDMA_WRITE,
	IB_WR_RDMA_WRITE_WITH_IMM, IB_WR_RDMA_READ, IB_WR_RDMA_READ_WITH_INV,
	IB_WR_ATOMIC_CMP_AND_SWP, IB_WR_ATOMIC_FETCH_AND_ADD, IB_WR_LOCAL_INV, IB_WR_REG_MR,
	IB_WR_REG_MR_INTEGRITY,
};

enum ib_wc_opcode {
	IB_WC_SEND, IB_WC_RDMA_WRITE, IB_WC_RDMA_READ, IB_WC_COMP_SWAP, IB_WC_FETCH_ADD,
	IB_WC_BIND_MW, IB_WC_LOCAL_INV, IB_WC_REG_MR,
	/* A bit that marks the receives. */
	IB_WC_RECV = 128, IB_WC_RECV_RDMA_WITH_IMM,
};

enum ib_wc_status {
	IB_WC_SUCCESS, IB_WC_LOC_LEN_ERR, IB_WC_LOC_QP_OP_ERR, IB_WC_LOC_PROT_ERR,
	IB_WC_WR_FLUSH_ERR, IB_WC_MW_BIND_ERR, IB_WC_BAD_RESP_ERR, IB_WC_REM_INV_REQ_ERR,
	IB_WC_REM_ACCESS_ERR, IB_WC_REM_OP_ERR, IB_WC_RETRY_EXC_ERR,
	IB_WC_RNR_RETRY_EXC_ERR, IB_WC_REM_INV_RD_REQ_ERR, IB_WC_REM_ABORT_ERR, IB_WC_FATAL_ERR,
	IB_WC_RESP_TIMEOUT_ERR, IB_WC_GENERAL_ERR,
};

enum ib_cq_notify_flags {
	IB_CQ_SOLICITED = 1, IB_CQ_NEXT_COMP = 2, IB_CQ_SOLICITED_MASK = 3,
	IB_CQ_REPORT_MISSED_EVENTS = 4,
};

enum {
	IB_ACCESS_LOCAL_WRITE = 1, IB_ACCESS_REMOTE_WRITE = 2, IB_ACCESS_REMOTE_READ = 4,
	IB_ACCESS_REMOTE_ATOMIC = 8, IB_ACCESS_MW_BIND = 16, IB_ZERO_BASED = 32,
	IB_ACCESS_HUGETLB = 128, IB_ACCESS_FLUSH_GLOBAL = 256, IB_ACCESS_OPTIONAL = 512,

	IB_SEND_SIGNALED = 1, IB_SEND_FENCE = 2, IB_SEND_SOLICITED = 4, IB_SEND_INLINE = 8,

	IB_WC_WITH_IMM = 1, IB_WC_WITH_INVALIDATE = 2,
};

struct ib_sge {
	u64 addr;
	u32 length, lkey;
};

union ib_extra {
	u32 imm_data, invalidate_rkey;
};

struct ib_wc {
	u64 wr_id;
	struct ib_qp *qp;
	enum ib_wc_status status;
	enum ib_wc_opcode opcode;
	union ib_extra ex;
	u32 byte_len, vendor_err, wc_flags, src_qp, slid, port_num, pkey_index, sl, dlid_path_bits;
};

struct ib_recv_wr {
	u64 wr_id;
	struct ib_recv_wr *next;
	int num_sge;
	struct ib_sge *sg_list;
};

struct ib_send_wr {
	u64 wr_id;
	struct ib_send_wr *next;
	int num_sge, send_flags;
	struct ib_sge *sg_list;
	enum ib_wr_opcode opcode;
	union ib_extra ex;
};

struct ib_rdma_wr {
	struct ib_send_wr wr;
	u32 rkey;
	u64 remote_addr;
};

struct ib_atomic_wr {
	struct ib_send_wr wr;
	u32 rkey;
	u64 remote_addr, compare_add, swap;
};

struct ib_ud_wr {
	struct ib_send_wr wr;
	struct ib_ah *ah;
	u32 remote_qpn, remote_qkey;
};

struct ib_reg_wr {
	struct ib_send_wr wr;
	struct ib_mr *mr;
	int access;
	u32 key;
};

#define rdma_wr(wr)	((const struct ib_rdma_wr *)(wr))
#define atomic_wr(wr)	((const struct ib_atomic_wr *)(wr))
#define ud_wr(wr)	((const struct ib_ud_wr *)(wr))
#define reg_wr(wr)	((const struct ib_reg_wr *)(wr))

struct ib_mr {
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_sig_attrs *sig_attrs;
	enum ib_mr_type type;
	u32 lkey, rkey, page_size;
	u64 iova, length;
};

enum ib_sig_err_type { IB_SIG_BAD_GUARD, IB_SIG_BAD_APPTAG, IB_SIG_BAD_REFTAG };

enum {
	IB_SIG_TYPE_NONE = 0, IB_SIG_TYPE_T10_DIF,
	IB_T10DIF_CRC = 0, IB_T10DIF_CSUM,
	IB_SIG_CHECK_REFTAG = 0x0f, IB_SIG_CHECK_APPTAG = 0x30, IB_SIG_CHECK_GUARD = 0xc0,
	IB_MR_CHECK_SIG_STATUS = 1,
	T10_PI_APP_ESCAPE = U16_MAX, T10_PI_REF_ESCAPE = U32_MAX,
};

struct ib_t10_dif_domain {
	u16 pi_interval, bg_type, bg, app_tag, apptag_check_mask;
	u32 ref_tag;
	bool ref_remap, app_escape, ref_escape;
};

struct ib_sig_domain {
	int sig_type;
	struct {
		struct ib_t10_dif_domain dif;
	} sig;
};

struct ib_sig_attrs {
	struct ib_sig_domain mem, wire;
	u32 meta_length;
	u8 check_mask;
};

struct ib_sig_err {
	enum ib_sig_err_type err_type;
	u32 key, expected, actual;
	u64 sig_err_offset;
};

struct ib_mr_status {
	struct ib_sig_err sig_err;
	u32 fail_status;
};

struct t10_pi_tuple {
	u16 guard_tag, app_tag;
	u32 ref_tag;
};
