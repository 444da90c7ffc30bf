// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Keeps the device's receive filters equal to what the stack wants. Where they
 * do not all fit, the device takes every frame and the stack does the filtering.
 */
#include <linux/rtnetlink.h>

#include "eth/eth.h"

/* Bounds the list, and so the time spent searching it. */
#define IONIC_MAX_ADDRESSES	256U

struct ionic_filter {
	struct list_head link;
	enum ionic_filter_kind kind;
	u64 value;
	u32 id;
	bool wanted;
	bool installed;
	bool has_id;			/* not if it was there before we asked */
};

static struct ionic_filter *ionic_filter_find(struct ionic_eth *eth, enum ionic_filter_kind kind,
					      u64 value)
{
	struct ionic_filter *filter;

	list_for_each_entry(filter, &eth->filters, link)
		if (filter->kind == kind && filter->value == value)
			return filter;
	return NULL;
}

static bool ionic_filter_want(struct ionic_eth *eth, enum ionic_filter_kind kind, u64 value,
			      gfp_t gfp)
{
	struct ionic_filter *filter = ionic_filter_find(eth, kind, value);

	if (!filter) {
		filter = kzalloc_obj(*filter, gfp);
		if (!filter)
			return false;
		filter->kind = kind;
		filter->value = value;
		list_add_tail(&filter->link, &eth->filters);
	}
	filter->wanted = true;
	return true;
}

static bool ionic_want_address(struct ionic_eth *eth, const u8 *address, u32 *room)
{
	if (!*room)
		return false;
	--*room;
	return ionic_filter_want(eth, IONIC_FILTER_MAC, ether_addr_to_u64(address), GFP_ATOMIC);
}

/* Marks the addresses that get a filter, ours first. Returns the mode that covers the rest. */
static u16 ionic_want_addresses(struct ionic_eth *eth)
{
	u32 room = clamp(le32_to_cpu(eth->nic->lif.unicast_filters), 1U, IONIC_MAX_ADDRESSES);
	u16 mode = IONIC_RX_MODE_UNICAST | IONIC_RX_MODE_MULTICAST | IONIC_RX_MODE_BROADCAST;
	struct net_device *netdev = eth->netdev;
	struct netdev_hw_addr *address;
	struct ionic_filter *filter;

	list_for_each_entry(filter, &eth->filters, link)
		if (filter->kind == IONIC_FILTER_MAC)
			filter->wanted = false;

	netif_addr_lock_bh(netdev);
	if (!ionic_want_address(eth, netdev->dev_addr, &room) || (netdev->flags & IFF_PROMISC))
		mode |= IONIC_RX_MODE_PROMISCUOUS;
	netdev_for_each_uc_addr(address, netdev)
		if (!ionic_want_address(eth, address->addr, &room))
			mode |= IONIC_RX_MODE_PROMISCUOUS;
	netdev_for_each_mc_addr(address, netdev)
		if (!ionic_want_address(eth, address->addr, &room))
			mode |= IONIC_RX_MODE_ALL_MULTICAST;
	if (netdev->flags & IFF_ALLMULTI)
		mode |= IONIC_RX_MODE_ALL_MULTICAST;
	netif_addr_unlock_bh(netdev);
	return mode;
}

static void ionic_filter_install(struct ionic_eth *eth, struct ionic_filter *filter)
{
	union ionic_cmd cmd = {};
	struct ionic_comp comp;
	int err;

	cmd.opcode = IONIC_CMD_RX_FILTER_ADD;
	cmd.filter.kind = cpu_to_le16(filter->kind);
	if (filter->kind == IONIC_FILTER_MAC)
		u64_to_ether_addr(filter->value, cmd.filter.mac);
	else
		cmd.filter.vlan = cpu_to_le16(filter->value);

	err = ionic_lifq_cmd(eth->nic, &cmd, &comp);
	filter->installed = !err || err == -EEXIST;
	filter->has_id = !err;
	if (!err)
		filter->id = le32_to_cpu(comp.filter_id);
}

static void ionic_filter_drop(struct ionic_eth *eth, struct ionic_filter *filter)
{
	union ionic_cmd cmd = {};
	int err = 0;

	cmd.opcode = IONIC_CMD_RX_FILTER_DEL;
	cmd.filter.id = cpu_to_le32(filter->id);
	if (filter->installed && filter->has_id)
		err = ionic_lifq_cmd(eth->nic, &cmd, NULL);
	if (err && err != -ENOENT && err != -EEXIST) {
		eth->unsynced = true;
		return;
	}
	list_del(&filter->link);
	kfree(filter);
}

void ionic_filters_sync(struct ionic_eth *eth)
{
	struct ionic_filter *filter, *next;
	unsigned long full = 0;
	union ionic_cmd cmd = {};
	u16 mode;

	ASSERT_RTNL();
	if (!netif_device_present(eth->netdev))
		return;

	eth->unsynced = false;
	mode = ionic_want_addresses(eth);
	list_for_each_entry_safe(filter, next, &eth->filters, link)
		if (!filter->wanted)
			ionic_filter_drop(eth, filter);

	list_for_each_entry(filter, &eth->filters, link) {
		if (!filter->installed && !(full & BIT(filter->kind)))
			ionic_filter_install(eth, filter);
		if (!filter->installed)
			full |= BIT(filter->kind);
	}
	if (full || (mode & IONIC_RX_MODE_PROMISCUOUS))
		mode |= IONIC_RX_MODE_PROMISCUOUS | IONIC_RX_MODE_ALL_MULTICAST;

	cmd.opcode = IONIC_CMD_RX_MODE_SET;
	cmd.rx_mode.mode = cpu_to_le16(mode);
	if (mode != eth->rx_mode && eth->started)
		eth->rx_mode = ionic_lifq_cmd(eth->nic, &cmd, NULL) ? -1 : mode;
	if (full || (eth->started && eth->rx_mode < 0))
		eth->unsynced = true;
}

/* For when the LIF is reset: the next sync installs them all again. */
void ionic_filters_forget(struct ionic_eth *eth)
{
	struct ionic_filter *filter;

	list_for_each_entry(filter, &eth->filters, link)
		filter->installed = false;
}

static int ionic_vlan_keep(struct net_device *vlan, int vid, void *eth)
{
	struct ionic_filter *filter = ionic_filter_find(eth, IONIC_FILTER_VLAN, vid);

	if (filter)
		filter->wanted = true;
	return 0;
}

/* The stack does not tell a detached netdev of the VLANs that go. */
void ionic_vlans_review(struct ionic_eth *eth)
{
	struct ionic_filter *filter;

	list_for_each_entry(filter, &eth->filters, link)
		if (filter->kind == IONIC_FILTER_VLAN)
			filter->wanted = false;
	vlan_for_each(eth->netdev, ionic_vlan_keep, eth);
}

void ionic_filters_free(struct ionic_eth *eth)
{
	struct ionic_filter *filter, *next;

	ionic_filters_forget(eth);
	list_for_each_entry_safe(filter, next, &eth->filters, link)
		ionic_filter_drop(eth, filter);
}

int ionic_vlan_add(struct net_device *netdev, __be16 protocol, u16 vid)
{
	struct ionic_eth *eth = netdev_priv(netdev);

	if (!ionic_filter_want(eth, IONIC_FILTER_VLAN, vid, GFP_KERNEL))
		return -ENOMEM;
	ionic_filters_sync(eth);
	return 0;
}

int ionic_vlan_remove(struct net_device *netdev, __be16 protocol, u16 vid)
{
	struct ionic_eth *eth = netdev_priv(netdev);
	struct ionic_filter *filter = ionic_filter_find(eth, IONIC_FILTER_VLAN, vid);

	if (filter)
		filter->wanted = false;
	ionic_filters_sync(eth);
	return 0;
}
