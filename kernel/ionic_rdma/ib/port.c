// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The one RoCEv2 port, which mirrors the netdev, and its standard counters. */
#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_pma.h>

#include "ib/rdma.h"

#define IONIC_GIDS		256
/* Where a performance management MAD's attribute begins in its data. */
#define IONIC_PMA_OFFSET	40

static enum ib_port_state ionic_port_state(const struct net_device *netdev)
{
	return netif_running(netdev) && netif_carrier_ok(netdev) ? IB_PORT_ACTIVE : IB_PORT_DOWN;
}

static int ionic_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct net_device *netdev = to_ionic(ibdev)->nic->netdev;

	attr->state = ionic_port_state(netdev);
	if (attr->state == IB_PORT_ACTIVE)
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	else if (netif_running(netdev))
		attr->phys_state = IB_PORT_PHYS_STATE_POLLING;
	else
		attr->phys_state = IB_PORT_PHYS_STATE_DISABLED;

	attr->max_mtu = iboe_get_mtu(netdev->max_mtu) ?: IB_MTU_256;
	attr->active_mtu = iboe_get_mtu(READ_ONCE(netdev->mtu)) ?: IB_MTU_256;
	attr->gid_tbl_len = IONIC_GIDS;
	attr->pkey_tbl_len = 1;
	attr->ip_gids = true;
	attr->port_cap_flags = IB_PORT_CM_SUP;
	attr->max_msg_sz = IONIC_MAX_MESSAGE;
	attr->max_vl_num = 1;
	return ib_get_eth_speed(ibdev, port, &attr->active_speed, &attr->active_width);
}

/* In units of 100 Mbit/s. */
static int __maybe_unused ionic_query_port_speed(struct ib_device *ibdev, u32 port, u64 *speed)
{
	*speed = le32_to_cpu(READ_ONCE(to_ionic(ibdev)->nic->lif_info->speed)) / 100;
	return 0;
}

static int ionic_get_port_immutable(struct ib_device *ibdev, u32 port,
				    struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	immutable->gid_tbl_len = IONIC_GIDS;
	immutable->pkey_tbl_len = 1;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer ionic_get_link_layer(struct ib_device *ibdev, u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

static int ionic_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	*pkey = IB_DEFAULT_PKEY_FULL;
	return index ? -EINVAL : 0;
}

static u64 ionic_packets(const struct ionic_rdma_counters *counters)
{
	return le64_to_cpu(counters->unicast.packets) + le64_to_cpu(counters->multicast.packets);
}

/* InfiniBand counts data in words of four bytes. */
static u64 ionic_words(const struct ionic_rdma_counters *counters)
{
	return (le64_to_cpu(counters->unicast.bytes) + le64_to_cpu(counters->multicast.bytes)) / 4;
}

static u64 ionic_frames(const struct ionic_frame_counters *counters)
{
	u64 total = 0;
	int cast;

	for (cast = 0; cast < IONIC_CASTS; cast++)
		total += le64_to_cpu(counters->cast[cast].packets);
	return total;
}

/* The short counters stop at their maximum. */
static void ionic_fill_counters(const struct ionic_lif_info *info,
				struct ib_pma_portcounters *out)
{
	const struct ionic_lif_stats *stats = &info->stats;
	u64 errors = le64_to_cpu(stats->rx_dropped.dma_errors);
	u64 discards = ionic_frames(&stats->tx_dropped);

	out->port_select = 1;
	out->link_downed_counter = min_t(u16, le16_to_cpu(info->link_down_count), U8_MAX);
	out->port_rcv_errors = cpu_to_be16(min_t(u64, errors, U16_MAX));
	out->port_xmit_discards = cpu_to_be16(min_t(u64, discards, U16_MAX));
	out->port_xmit_data = cpu_to_be32(min_t(u64, ionic_words(&stats->rdma_tx), U32_MAX));
	out->port_rcv_data = cpu_to_be32(min_t(u64, ionic_words(&stats->rdma_rx), U32_MAX));
	out->port_xmit_packets = cpu_to_be32(min_t(u64, ionic_packets(&stats->rdma_tx), U32_MAX));
	out->port_rcv_packets = cpu_to_be32(min_t(u64, ionic_packets(&stats->rdma_rx), U32_MAX));
}

static void ionic_fill_long_counters(const struct ionic_lif_stats *stats,
				     struct ib_pma_portcounters_ext *out)
{
	const struct ionic_rdma_counters *tx = &stats->rdma_tx, *rx = &stats->rdma_rx;

	out->port_select = 1;
	out->port_xmit_data = cpu_to_be64(ionic_words(tx));
	out->port_rcv_data = cpu_to_be64(ionic_words(rx));
	out->port_xmit_packets = cpu_to_be64(ionic_packets(tx));
	out->port_rcv_packets = cpu_to_be64(ionic_packets(rx));
	out->port_unicast_xmit_packets = cpu_to_be64(le64_to_cpu(tx->unicast.packets));
	out->port_unicast_rcv_packets = cpu_to_be64(le64_to_cpu(rx->unicast.packets));
	out->port_multicast_xmit_packets = cpu_to_be64(le64_to_cpu(tx->multicast.packets));
	out->port_multicast_rcv_packets = cpu_to_be64(le64_to_cpu(rx->multicast.packets));
}

/* Answers sysfs, which has no work completion. MADs from the wire go on to their agents. */
static int ionic_process_mad(struct ib_device *ibdev, int flags, u32 port, const struct ib_wc *wc,
			     const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
			     size_t *out_size, u16 *out_pkey_index)
{
	const struct ionic_lif_info *info = to_ionic(ibdev)->nic->lif_info;
	void *attribute = out->data + IONIC_PMA_OFFSET;
	__be16 id = in->mad_hdr.attr_id;

	if (wc || in->mad_hdr.mgmt_class != IB_MGMT_CLASS_PERF_MGMT ||
	    in->mad_hdr.method != IB_MGMT_METHOD_GET)
		return IB_MAD_RESULT_SUCCESS;

	if (id == IB_PMA_CLASS_PORT_INFO)
		((struct ib_class_port_info *)attribute)->capability_mask =
			IB_PMA_CLASS_CAP_EXT_WIDTH;
	else if (id == IB_PMA_PORT_COUNTERS)
		ionic_fill_counters(info, attribute);
	else if (id == IB_PMA_PORT_COUNTERS_EXT)
		ionic_fill_long_counters(&info->stats, attribute);
	else
		return IB_MAD_RESULT_SUCCESS;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

static int ionic_netdev_event(struct notifier_block *block, unsigned long what, void *data)
{
	struct ionic_rdma *dev = container_of(block, struct ionic_rdma, netdev_notifier);
	struct ib_event event = { .device = &dev->ibdev, .element.port_num = 1 };
	enum ib_port_state state = ionic_port_state(dev->nic->netdev);

	if (netdev_notifier_info_to_dev(data) == dev->nic->netdev && state != dev->port_state) {
		dev->port_state = state;
		event.event = state == IB_PORT_ACTIVE ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR;
		ib_dispatch_event(&event);
	}
	return NOTIFY_DONE;
}

int ionic_port_events_start(struct ionic_rdma *dev)
{
	if (IONIC_CORE_SENDS_PORT_EVENTS)
		return 0;
	dev->netdev_notifier.notifier_call = ionic_netdev_event;
	return register_netdevice_notifier(&dev->netdev_notifier);
}

void ionic_port_events_stop(struct ionic_rdma *dev)
{
	if (!IONIC_CORE_SENDS_PORT_EVENTS)
		unregister_netdevice_notifier(&dev->netdev_notifier);
}

const struct ib_device_ops ionic_port_ops = {
	.query_port = ionic_query_port,
	.get_port_immutable = ionic_get_port_immutable,
	.get_link_layer = ionic_get_link_layer,
	.query_pkey = ionic_query_pkey,
	.process_mad = ionic_process_mad,
	IONIC_PORT_SPEED_OP(ionic_query_port_speed)
};
