// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What verbs has no query for. docs/driver.md lists the files. */
#include "ib/rdma.h"

static struct ionic_rdma *ionic_of(struct device *device)
{
	return rdma_device_to_drv_device(device, struct ionic_rdma, ibdev);
}

#define IONIC_NUMBER(name, value)							\
	static ssize_t name##_show(struct device *device, struct device_attribute *attr,\
				   char *text)						\
	{										\
		struct ionic_rdma *dev = ionic_of(device);				\
											\
		return sysfs_emit(text, "%llu\n", (u64)(value));			\
	}										\
	static DEVICE_ATTR_RO(name)

IONIC_NUMBER(pipelines, dev->nic->udmas);
IONIC_NUMBER(pipeline0_qps, READ_ONCE(dev->qp_ids.pools[0].used));
IONIC_NUMBER(pipeline1_qps, READ_ONCE(dev->qp_ids.pools[1].used));
IONIC_NUMBER(cmb_total, PFN_PHYS(dev->cmb.pages));
IONIC_NUMBER(cmb_used, PFN_PHYS(READ_ONCE(dev->cmb.used)));
IONIC_NUMBER(ptes_total, le32_to_cpu(dev->identity->ptes));
IONIC_NUMBER(ptes_used, atomic64_read(&dev->ptes));
IONIC_NUMBER(interface_version, dev->identity->version);
IONIC_NUMBER(relaxed_ordering, dev->nic->relaxes_order);
IONIC_NUMBER(bad_cqes, atomic64_read(&dev->bad_cqes));

static struct attribute *ionic_attributes[] = {
	&dev_attr_pipelines.attr,
	&dev_attr_pipeline0_qps.attr,
	&dev_attr_pipeline1_qps.attr,
	&dev_attr_cmb_total.attr,
	&dev_attr_cmb_used.attr,
	&dev_attr_ptes_total.attr,
	&dev_attr_ptes_used.attr,
	&dev_attr_interface_version.attr,
	&dev_attr_relaxed_ordering.attr,
	&dev_attr_bad_cqes.attr,
	NULL
};

static const struct attribute_group ionic_group = {
	.attrs = ionic_attributes,
};

const struct ib_device_ops ionic_sysfs_ops = {
	.device_group = &ionic_group,
};
