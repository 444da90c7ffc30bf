/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The netdev: one queue pair, for addressing and control traffic. It outlives
 * firmware restarts, detached. The RTNL guards everything but the packet path.
 */
#ifndef IONIC_ETH_H
#define IONIC_ETH_H

#include <linux/etherdevice.h>
#include <linux/if_vlan.h>

#include "nic/nic.h"

struct ionic_frame {
	struct sk_buff *skb;
	dma_addr_t dma;
	u32 length;
};

struct ionic_eth_queue {
	struct ionic_ring descs;
	struct ionic_ring comps;
	struct ionic_ring sgs;		/* TX only: the firmware expects it, we never fill it */
	struct ionic_frame *frames;
};

struct ionic_eth {
	struct ionic_nic *nic;
	struct net_device *netdev;
	bool started;			/* whether the queues are */
	struct napi_struct napi;
	struct ionic_eth_queue tx;
	struct ionic_eth_queue rx;
	u32 rx_length;
	struct list_head filters;
	int rx_mode;			/* as last set, or -1 */
	bool unsynced;			/* a filter or the mode was refused */
	struct work_struct sync;
	struct work_struct restart;
};

/* txrx.c */
int ionic_txrx_start(struct ionic_eth *eth);
void ionic_txrx_stop(struct ionic_eth *eth);
void ionic_txrx_nudge(struct ionic_eth *eth);
int ionic_txrx_poll(struct napi_struct *napi, int budget);
netdev_tx_t ionic_transmit(struct sk_buff *skb, struct net_device *netdev);

/* filters.c */
void ionic_filters_sync(struct ionic_eth *eth);
void ionic_filters_forget(struct ionic_eth *eth);
void ionic_filters_free(struct ionic_eth *eth);
void ionic_vlans_review(struct ionic_eth *eth);
int ionic_vlan_add(struct net_device *netdev, __be16 protocol, u16 vid);
int ionic_vlan_remove(struct net_device *netdev, __be16 protocol, u16 vid);

#endif
