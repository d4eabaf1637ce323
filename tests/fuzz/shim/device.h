/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* PCI, DMA and scatterlists. A DMA address is the CPU's. The functions are in efa/adapter.c. */

#define dma_addr_t		u64
#define PCI_STD_NUM_BARS	6
#define IORESOURCE_MEM		1

enum dma_data_direction { DMA_BIDIRECTIONAL };

struct device {
	void *managed[16];
	unsigned int num_managed;
};

struct pci_dev {
	struct device dev;
	u32 bar_sizes[PCI_STD_NUM_BARS];
};

void writel(u32 value, void *addr);
void *pci_iomap_range(struct pci_dev *pdev, int bar, unsigned long offset, unsigned long size);
void *devm_kcalloc(struct device *dev, size_t n, size_t size, int gfp);
void *dma_alloc_coherent(struct device *dev, size_t size, dma_addr_t *addr, int gfp);
void *dmam_alloc_coherent(struct device *dev, size_t size, dma_addr_t *addr, int gfp);

#define writel_relaxed				writel
#define writeq_relaxed(value, to)		(*(u64 *)(to) = (value))
#define pci_iomap_wc_range			pci_iomap_range
#define pci_iounmap(pdev, addr)			(discard(pdev), free(addr))
#define pci_resource_len(pdev, bar)		((pdev)->bar_sizes[bar])
#define pci_resource_flags(pdev, bar)		(pci_resource_len(pdev, bar) ? IORESOURCE_MEM : 0)
#define num_online_cpus()			2U
#define pci_dev_id(...)				0
#define dma_free_coherent(dev, size, cpu, addr)	(discard(dev, size, addr), free(cpu))
/* No fuzzer reads a register. */
#define USEC_PER_MSEC			1000
#define USEC_PER_SEC			1000000
#define read_poll_timeout(op, value, done, pause, limit, pause_first, ...) \
	(abort(), (void)((limit) + (pause_first)), (value) = op(__VA_ARGS__), (done) ? 0 : (pause))
#define init_utsname()	(&(struct { char release[65], version[65]; }) { "release", "version" })

struct scatterlist {
	dma_addr_t address;
	u32 offset;
	u32 length;
};

#define sg_dma_address(sg)	((sg)->address)
#define sg_dma_len(sg)		((sg)->length)
#define sg_is_chain(...)	false
#define sg_chain_ptr(sg)	(sg)
#define sg_set_buf(sg, mem, len) \
	(*(sg) = (struct scatterlist) { (uintptr_t)(mem), offset_in_page(mem), len })
#define for_each_sg(list, sg, nents, i) for (i = 0; sg = (list) + (i), (i) < (nents); (i)++)
