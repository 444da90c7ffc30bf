// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The netdev's control path, and its ties to the function's life cycle. */
#include <linux/ethtool.h>
#include <linux/rtnetlink.h>

#include "eth/eth.h"

/* Longer than a command may stall while the queue is stopped for a restart. */
#define IONIC_TX_TIMEOUT	(10 * HZ)

static int ionic_set_attr(struct ionic_nic *nic, enum ionic_lif_attr attr, const void *value,
			  size_t size)
{
	union ionic_cmd cmd = {};

	cmd.opcode = IONIC_CMD_LIF_SETATTR;
	cmd.lif_attr.attr = attr;
	memcpy(cmd.bytes + offsetof(struct ionic_cmd_lif_attr, state), value, size);
	return ionic_lifq_cmd(nic, &cmd, NULL);
}

static int ionic_set_mtu(struct ionic_nic *nic, u32 mtu)
{
	__le32 value = cpu_to_le32(mtu);

	return ionic_set_attr(nic, IONIC_LIF_ATTR_MTU, &value, sizeof(value));
}

static void ionic_update_carrier(struct ionic_eth *eth)
{
	if (eth->started && le16_to_cpu(READ_ONCE(eth->nic->lif_info->link)) == IONIC_LINK_UP)
		netif_carrier_on(eth->netdev);
	else
		netif_carrier_off(eth->netdev);
}

static int ionic_open(struct net_device *netdev)
{
	struct ionic_eth *eth = netdev_priv(netdev);
	int err = ionic_txrx_start(eth);

	eth->rx_mode = -1;
	ionic_filters_sync(eth);
	ionic_update_carrier(eth);
	return err;
}

static int ionic_close(struct net_device *netdev)
{
	netif_carrier_off(netdev);
	ionic_txrx_stop(netdev_priv(netdev));
	return 0;
}

/* Keeps the carrier, so that the RDMA port stays active. The watch retries a failure. */
static int ionic_reopen(struct ionic_eth *eth)
{
	if (!netif_running(eth->netdev) || !netif_device_present(eth->netdev))
		return 0;
	ionic_txrx_stop(eth);
	return ionic_open(eth->netdev);
}

static int ionic_change_mtu(struct net_device *netdev, int mtu)
{
	struct ionic_eth *eth = netdev_priv(netdev);
	int err = ionic_set_mtu(eth->nic, mtu);

	if (err)
		return err;
	WRITE_ONCE(netdev->mtu, mtu);
	ionic_reopen(eth);
	return 0;
}

/* On a PF, the attribute would replace the permanent address. */
static int ionic_announce_address(struct ionic_nic *nic, const u8 *address)
{
	if (nic->pdev->device != IONIC_PCI_DEVICE_VF)
		return 0;
	return ionic_set_attr(nic, IONIC_LIF_ATTR_MAC, address, ETH_ALEN);
}

static int ionic_set_address(struct net_device *netdev, void *data)
{
	struct ionic_eth *eth = netdev_priv(netdev);
	const struct sockaddr *address = data;
	int err;

	err = eth_prepare_mac_addr_change(netdev, data) ?:
	      ionic_announce_address(eth->nic, address->sa_data);
	if (err)
		return err;
	eth_commit_mac_addr_change(netdev, data);
	ionic_filters_sync(eth);
	return 0;
}

static void ionic_sync_work(struct work_struct *work)
{
	rtnl_lock();
	ionic_filters_sync(container_of(work, struct ionic_eth, sync));
	rtnl_unlock();
}

static void ionic_set_rx_mode(struct net_device *netdev)
{
	struct ionic_eth *eth = netdev_priv(netdev);

	schedule_work(&eth->sync);
}

static void ionic_restart_work(struct work_struct *work)
{
	rtnl_lock();
	ionic_reopen(container_of(work, struct ionic_eth, restart));
	rtnl_unlock();
}

static void ionic_tx_timeout(struct net_device *netdev, unsigned int queue)
{
	struct ionic_eth *eth = netdev_priv(netdev);

	schedule_work(&eth->restart);
}

static const struct net_device_ops ionic_netdev_ops = {
	.ndo_open = ionic_open,
	.ndo_stop = ionic_close,
	.ndo_start_xmit = ionic_transmit,
	.ndo_tx_timeout = ionic_tx_timeout,
	.ndo_change_mtu = ionic_change_mtu,
	.ndo_validate_addr = eth_validate_addr,
	.ndo_set_mac_address = ionic_set_address,
	.ndo_set_rx_mode = ionic_set_rx_mode,
	.ndo_vlan_rx_add_vid = ionic_vlan_add,
	.ndo_vlan_rx_kill_vid = ionic_vlan_remove,
};

static void ionic_get_drvinfo(struct net_device *netdev, struct ethtool_drvinfo *info)
{
	struct ionic_eth *eth = netdev_priv(netdev);

	strscpy(info->driver, KBUILD_MODNAME, sizeof(info->driver));
	strscpy(info->bus_info, pci_name(eth->nic->pdev), sizeof(info->bus_info));
	ionic_fw_version(eth->nic, info->fw_version, sizeof(info->fw_version));
}

/* The RDMA port takes its speed from here. */
static int ionic_get_link_settings(struct net_device *netdev,
				   struct ethtool_link_ksettings *settings)
{
	struct ionic_eth *eth = netdev_priv(netdev);
	u32 speed = le32_to_cpu(READ_ONCE(eth->nic->lif_info->speed));

	settings->base.speed = speed ?: SPEED_UNKNOWN;
	settings->base.duplex = speed ? DUPLEX_FULL : DUPLEX_UNKNOWN;
	settings->base.autoneg = eth->nic->port_info->config.autoneg ? AUTONEG_ENABLE :
								       AUTONEG_DISABLE;
	settings->base.port = eth->nic->port_info->medium == IONIC_MEDIUM_COPPER ? PORT_DA :
										   PORT_OTHER;
	return 0;
}

static const struct ethtool_ops ionic_ethtool_ops = {
	.get_drvinfo = ionic_get_drvinfo,
	.get_link = ethtool_op_get_link,
	.get_link_ksettings = ionic_get_link_settings,
};

static int ionic_read_address(struct ionic_eth *eth)
{
	union ionic_cmd cmd = {};
	struct ionic_comp comp;
	int err;

	cmd.opcode = IONIC_CMD_LIF_GETATTR;
	cmd.lif_attr.attr = IONIC_LIF_ATTR_MAC;
	err = ionic_lifq_cmd(eth->nic, &cmd, &comp);
	if (err)
		return err;

	if (is_valid_ether_addr(comp.mac)) {
		eth_hw_addr_set(eth->netdev, comp.mac);
		return 0;
	}
	eth_hw_addr_random(eth->netdev);
	return ionic_announce_address(eth->nic, eth->netdev->dev_addr);
}

/* Takes on what this life of the firmware offers. */
static void ionic_eth_describe(struct ionic_nic *nic)
{
	struct net_device *netdev = nic->netdev;

	netdev->features &= ~(NETIF_F_HW_VLAN_CTAG_TX | NETIF_F_HW_VLAN_CTAG_RX);
	if (nic->features & IONIC_FEATURE_VLAN_INSERT)
		netdev->features |= NETIF_F_HW_VLAN_CTAG_TX;
	if (nic->features & IONIC_FEATURE_VLAN_STRIP)
		netdev->features |= NETIF_F_HW_VLAN_CTAG_RX;
	netdev->max_mtu = min_t(u32, le32_to_cpu(nic->lif.max_frame), U16_MAX) - VLAN_ETH_HLEN;
}

static int ionic_eth_register(struct ionic_eth *eth)
{
	struct net_device *netdev = eth->netdev;

	if (eth->nic->features & IONIC_FEATURE_VLAN_FILTER)
		netdev->features |= NETIF_F_HW_VLAN_CTAG_FILTER;
	netdev->mtu = min(netdev->mtu, netdev->max_mtu);
	netif_carrier_off(netdev);
	return ionic_read_address(eth) ?: ionic_set_mtu(eth->nic, netdev->mtu) ?:
	       register_netdevice(netdev);
}

static int ionic_eth_restore(struct ionic_eth *eth)
{
	struct net_device *netdev = eth->netdev;
	u32 mtu = min(netdev->mtu, netdev->max_mtu);
	int err;

	/* Attaching wakes the queue, which may still hold frames, so the rings come first. */
	err = ionic_announce_address(eth->nic, netdev->dev_addr) ?: ionic_set_mtu(eth->nic, mtu);
	if (!err && netif_running(netdev))
		err = ionic_txrx_start(eth);
	if (err)
		return err;
	ionic_vlans_review(eth);
	netif_device_attach(netdev);
	return dev_set_mtu(netdev, mtu);
}

/* Registers the netdev the first time, and restores its settings afterwards. */
int ionic_eth_attach(struct ionic_nic *nic)
{
	struct ionic_eth *eth = netdev_priv(nic->netdev);
	int err;

	rtnl_lock();
	ionic_eth_describe(nic);
	eth->rx_mode = -1;
	err = nic->netdev->reg_state == NETREG_REGISTERED ? ionic_eth_restore(eth) :
							    ionic_eth_register(eth);
	if (!err) {
		ionic_filters_sync(eth);
		ionic_update_carrier(eth);
	}
	rtnl_unlock();
	return err;
}

void ionic_eth_detach(struct ionic_nic *nic)
{
	struct ionic_eth *eth = netdev_priv(nic->netdev);

	rtnl_lock();
	if (nic->netdev->reg_state == NETREG_REGISTERED) {
		ionic_close(nic->netdev);
		netif_device_detach(nic->netdev);
		ionic_filters_forget(eth);
	}
	rtnl_unlock();
}

void ionic_eth_watch(struct ionic_nic *nic)
{
	struct ionic_eth *eth = netdev_priv(nic->netdev);

	rtnl_lock();
	if (eth->started)
		ionic_txrx_nudge(eth);
	else
		ionic_reopen(eth);
	if (eth->unsynced)
		ionic_filters_sync(eth);
	ionic_update_carrier(eth);
	rtnl_unlock();
}

int ionic_eth_create(struct ionic_nic *nic)
{
	struct net_device *netdev = alloc_etherdev(sizeof(struct ionic_eth));
	struct ionic_eth *eth;

	if (!netdev)
		return -ENOMEM;
	SET_NETDEV_DEV(netdev, nic->dev);
	netdev->netdev_ops = &ionic_netdev_ops;
	netdev->ethtool_ops = &ionic_ethtool_ops;
	netdev->watchdog_timeo = IONIC_TX_TIMEOUT;
	netdev->features = NETIF_F_HIGHDMA;
	netdev->priv_flags |= IFF_UNICAST_FLT | IFF_LIVE_ADDR_CHANGE;

	eth = netdev_priv(netdev);
	eth->nic = nic;
	eth->netdev = netdev;
	INIT_LIST_HEAD(&eth->filters);
	INIT_WORK(&eth->sync, ionic_sync_work);
	INIT_WORK(&eth->restart, ionic_restart_work);
	netif_napi_add(netdev, &eth->napi, ionic_txrx_poll);
	nic->netdev = netdev;
	return 0;
}

void ionic_eth_destroy(struct ionic_nic *nic)
{
	struct ionic_eth *eth = netdev_priv(nic->netdev);

	if (nic->netdev->reg_state == NETREG_REGISTERED)
		unregister_netdev(nic->netdev);
	cancel_work_sync(&eth->sync);
	cancel_work_sync(&eth->restart);
	ionic_filters_free(eth);
	free_netdev(nic->netdev);
}
