// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* MSI-X vectors and their handlers. */
#include <linux/interrupt.h>

#include "efa_setup.h"

static irqreturn_t efa_mgmt_interrupt(int irq, void *data)
{
	efa_admin_poll(data);
	efa_aenq_poll(data);
	return IRQ_HANDLED;
}

static irqreturn_t efa_eq_interrupt(int irq, void *data)
{
	efa_eq_poll(data, true);
	return IRQ_HANDLED;
}

/* Allocate every vector, and hook the management one. */
int efa_mgmt_irq_init(struct efa_dev *dev)
{
	unsigned int wanted = min(EFA_FIRST_EQ_VECTOR + EFA_NUM_OWNERS * num_online_cpus(),
				  EFA_MAX_VECTORS);
	struct pci_dev *pdev = dev->pdev;
	int ret;

	ret = pci_alloc_irq_vectors(pdev, 1, wanted, PCI_IRQ_MSIX);
	if (ret < 0)
		return ret;
	dev->num_vectors = ret;

	ret = pci_request_irq(pdev, EFA_MGMT_VECTOR, efa_mgmt_interrupt, NULL, dev,
			      "efa-mgmt@%s", pci_name(pdev));
	if (ret)
		pci_free_irq_vectors(pdev);
	return ret;
}

void efa_mgmt_irq_cleanup(struct efa_dev *dev)
{
	pci_free_irq(dev->pdev, EFA_MGMT_VECTOR, dev);
	pci_free_irq_vectors(dev->pdev);
}

static void efa_free_eq_irqs(struct efa_dev *dev, unsigned int count)
{
	while (count--) {
		unsigned int vector = EFA_FIRST_EQ_VECTOR + count;

		irq_update_affinity_hint(pci_irq_vector(dev->pdev, vector), NULL);
		pci_free_irq(dev->pdev, vector, &dev->eqs[count]);
	}
}

/* Hook and arm each EQ. */
int efa_eq_irqs_init(struct efa_dev *dev)
{
	struct pci_dev *pdev = dev->pdev;
	unsigned int i;
	int err;

	for (i = 0; i < dev->num_eqs; i++) {
		unsigned int vector = EFA_FIRST_EQ_VECTOR + i;
		bool user = i >= dev->num_kernel_eqs;
		unsigned int n = user ? i - dev->num_kernel_eqs : i;
		int irq = pci_irq_vector(pdev, vector);

		/*
		 * Completion vector n goes to CPU n. A managed interrupt would
		 * be shut down with its CPU, while its CQs are still in use.
		 * This comes first, as x86 moves a live interrupt only when it
		 * next fires.
		 */
		irq_set_affinity_and_hint(irq, cpumask_of(cpumask_local_spread(n, NUMA_NO_NODE)));

		err = pci_request_irq(pdev, vector, efa_eq_interrupt, NULL, &dev->eqs[i],
				      "efa-%s%u@%s", user ? "user" : "comp", n, pci_name(pdev));
		if (err) {
			irq_update_affinity_hint(irq, NULL);
			efa_free_eq_irqs(dev, i);
			return err;
		}
		efa_eq_poll(&dev->eqs[i], true);
	}
	return 0;
}

void efa_eq_irqs_cleanup(struct efa_dev *dev)
{
	efa_free_eq_irqs(dev, dev->num_eqs);
}
