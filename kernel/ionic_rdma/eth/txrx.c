// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The queue pair: one buffer to a frame, and no offload but VLAN tags. */
#include <linux/dma-mapping.h>

#include "eth/eth.h"

#define IONIC_ETH_ENTRIES	511
#define IONIC_ETH_DESC_LOG2	4
#define IONIC_SG_LOG2		7
#define IONIC_LONG_SG_LOG2	8

static struct ionic_frame *ionic_frame_at(struct ionic_eth_queue *queue, u32 position)
{
	return &queue->frames[position & queue->descs.mask];
}

static int ionic_frame_map(struct ionic_eth *eth, struct ionic_frame *frame, struct sk_buff *skb,
			   u32 length, enum dma_data_direction direction)
{
	frame->skb = skb;
	frame->length = length;
	frame->dma = dma_map_single(eth->nic->dev, skb->data, length, direction);
	if (!dma_mapping_error(eth->nic->dev, frame->dma))
		return 0;
	dev_kfree_skb_any(skb);
	return -ENOMEM;
}

/* Takes the oldest frame back from the device. */
static struct sk_buff *ionic_frame_take(struct ionic_eth *eth, struct ionic_eth_queue *queue)
{
	struct ionic_frame *frame = ionic_frame_at(queue, queue->descs.tail++);

	dma_unmap_single(eth->nic->dev, frame->dma, frame->length,
			 queue == &eth->tx ? DMA_TO_DEVICE : DMA_FROM_DEVICE);
	return frame->skb;
}

netdev_tx_t ionic_transmit(struct sk_buff *skb, struct net_device *netdev)
{
	struct ionic_eth *eth = netdev_priv(netdev);
	struct ionic_ring *descs = &eth->tx.descs;
	struct ionic_frame *frame = ionic_frame_at(&eth->tx, descs->head);
	struct ionic_tx_desc *desc = ionic_ring_at(descs, descs->head);

	if (ionic_frame_map(eth, frame, skb, skb->len, DMA_TO_DEVICE)) {
		netdev->stats.tx_dropped++;
		return NETDEV_TX_OK;
	}

	*desc = (struct ionic_tx_desc){
		.command = cpu_to_le64(FIELD_PREP(IONIC_TX_ADDRESS, frame->dma) |
				       (skb_vlan_tag_present(skb) ? IONIC_TX_FLAG_VLAN : 0)),
		.length = cpu_to_le16(skb->len),
		.vlan = cpu_to_le16(skb_vlan_tag_present(skb) ? skb_vlan_tag_get(skb) : 0),
	};
	skb_tx_timestamp(skb);
	descs->head++;
	ionic_ring_publish(descs);
	if (!ionic_ring_room(descs))
		netif_stop_queue(netdev);
	return NETDEV_TX_OK;
}

/* One completion may finish several frames. Returns how many completions there were. */
static u32 ionic_tx_reap(struct ionic_eth *eth)
{
	struct netdev_queue *txq = netdev_get_tx_queue(eth->netdev, 0);
	struct ionic_eth_queue *tx = &eth->tx;
	u32 count;

	if (!ionic_comp_ready(&tx->comps))
		return 0;

	__netif_tx_lock(txq, smp_processor_id());
	for (count = 0; count <= tx->comps.mask && ionic_comp_ready(&tx->comps); count++) {
		const struct ionic_tx_comp *comp = ionic_ring_at(&tx->comps, tx->comps.tail++);
		u16 last = le16_to_cpu(READ_ONCE(comp->index));

		while (ionic_ring_holds(&tx->descs, last)) {
			struct sk_buff *skb = ionic_frame_take(eth, tx);

			eth->netdev->stats.tx_packets++;
			eth->netdev->stats.tx_bytes += skb->len;
			dev_consume_skb_any(skb);
		}
	}
	if (ionic_ring_room(&tx->descs) && netif_device_present(eth->netdev))
		netif_tx_wake_queue(txq);
	__netif_tx_unlock(txq);
	return count;
}

/* What cannot be allocated now is made up for at the next nudge. */
static void ionic_rx_fill(struct ionic_eth *eth, gfp_t gfp)
{
	struct ionic_ring *descs = &eth->rx.descs;
	u32 before = descs->head;

	while (ionic_ring_room(descs)) {
		struct ionic_frame *frame = ionic_frame_at(&eth->rx, descs->head);
		struct ionic_rx_desc *desc = ionic_ring_at(descs, descs->head);
		struct sk_buff *skb = __netdev_alloc_skb_ip_align(eth->netdev, eth->rx_length,
								  gfp | __GFP_NOWARN);

		if (!skb || ionic_frame_map(eth, frame, skb, eth->rx_length, DMA_FROM_DEVICE))
			break;
		*desc = (struct ionic_rx_desc){
			.operation = IONIC_RX_SIMPLE,
			.length = cpu_to_le16(frame->length),
			.addr = cpu_to_le64(frame->dma),
		};
		descs->head++;
	}
	if (descs->head != before)
		ionic_ring_publish(descs);
}

static void ionic_rx_deliver(struct ionic_eth *eth, const struct ionic_rx_comp *comp)
{
	struct ionic_ring *descs = &eth->rx.descs;
	struct net_device *netdev = eth->netdev;
	u16 length = le16_to_cpu(comp->length);
	struct sk_buff *skb;

	if (!ionic_ring_used(descs) || le16_to_cpu(comp->index) != (descs->tail & descs->mask)) {
		/* We no longer know which buffers the device owns. */
		netdev->stats.rx_errors++;
		schedule_work(&eth->restart);
		return;
	}

	skb = ionic_frame_take(eth, &eth->rx);
	if (comp->status || length < ETH_HLEN || length > eth->rx_length) {
		netdev->stats.rx_errors++;
		dev_kfree_skb_any(skb);
		return;
	}

	skb_put(skb, length);
	skb->protocol = eth_type_trans(skb, netdev);
	if (comp->flags & IONIC_RX_VLAN_STRIPPED)
		__vlan_hwaccel_put_tag(skb, htons(ETH_P_8021Q), le16_to_cpu(comp->vlan));
	netdev->stats.rx_packets++;
	netdev->stats.rx_bytes += length;
	napi_gro_receive(&eth->napi, skb);
}

int ionic_txrx_poll(struct napi_struct *napi, int budget)
{
	struct ionic_eth *eth = container_of(napi, struct ionic_eth, napi);
	struct ionic_ring *comps = &eth->rx.comps;
	u32 sent = ionic_tx_reap(eth);
	int received;

	for (received = 0; received < budget && ionic_comp_ready(comps); received++) {
		struct ionic_rx_comp comp;

		memcpy(&comp, ionic_ring_at(comps, comps->tail++), sizeof(comp));
		ionic_rx_deliver(eth, &comp);
	}
	if (budget)
		ionic_rx_fill(eth, GFP_ATOMIC);

	ionic_irq_return(eth->nic, IONIC_VECTOR_TXRX, sent + received,
			 received < budget && napi_complete_done(napi, received));
	return received;
}

static irqreturn_t ionic_txrx_interrupt(int irq, void *data)
{
	struct ionic_eth *eth = data;

	napi_schedule(&eth->napi);
	return IRQ_HANDLED;
}

/* Makes up for failed refills, and for the doorbells that some ASICs miss. */
void ionic_txrx_nudge(struct ionic_eth *eth)
{
	u8 asic = readb(&ionic_info(eth->nic)->asic);

	if (asic != IONIC_ASIC_NONE && asic != IONIC_ASIC_ELBA && !ionic_ring_room(&eth->rx.descs))
		return;

	napi_disable(&eth->napi);
	ionic_rx_fill(eth, GFP_KERNEL);
	ionic_ring_publish(&eth->rx.descs);
	napi_enable(&eth->napi);

	netif_tx_lock_bh(eth->netdev);
	ionic_ring_publish(&eth->tx.descs);
	napi_schedule(&eth->napi);	/* for an interrupt that came while it was disabled */
	netif_tx_unlock_bh(eth->netdev);
}

static int ionic_queue_alloc(struct device *dev, struct ionic_eth_queue *queue)
{
	queue->frames = kvcalloc(IONIC_ETH_ENTRIES + 1, sizeof(*queue->frames), GFP_KERNEL);
	if (!queue->frames)
		return -ENOMEM;
	return ionic_ring_alloc(dev, &queue->descs, IONIC_ETH_ENTRIES, IONIC_ETH_DESC_LOG2) ?:
	       ionic_ring_alloc(dev, &queue->comps, IONIC_ETH_ENTRIES, IONIC_ETH_DESC_LOG2);
}

static void ionic_queue_free(struct ionic_eth *eth, struct ionic_eth_queue *queue)
{
	while (ionic_ring_used(&queue->descs))
		dev_kfree_skb(ionic_frame_take(eth, queue));
	ionic_ring_free(eth->nic->dev, &queue->sgs);
	ionic_ring_free(eth->nic->dev, &queue->comps);
	ionic_ring_free(eth->nic->dev, &queue->descs);
	kvfree(queue->frames);
	queue->frames = NULL;
}

static int ionic_queue_enable(struct ionic_nic *nic, enum ionic_queue_type type, bool enable)
{
	union ionic_cmd cmd = {};

	cmd.opcode = IONIC_CMD_Q_CONTROL;
	cmd.queue_control.qtype = type;
	cmd.queue_control.enable = enable;
	return ionic_lifq_cmd(nic, &cmd, NULL);
}

static int ionic_queues_init(struct ionic_eth *eth)
{
	struct ionic_nic *nic = eth->nic;
	const struct ionic_queue_identity *tx = &nic->queues[IONIC_QTYPE_TX];
	bool long_sgs = tx->version >= 1 && le16_to_cpu(tx->sg_size) == BIT(IONIC_LONG_SG_LOG2);

	return ionic_queue_alloc(nic->dev, &eth->tx) ?:
	       ionic_queue_alloc(nic->dev, &eth->rx) ?:
	       ionic_ring_alloc(nic->dev, &eth->tx.sgs, IONIC_ETH_ENTRIES,
				long_sgs ? IONIC_LONG_SG_LOG2 : IONIC_SG_LOG2) ?:
	       ionic_queue_init(nic, IONIC_QTYPE_TX, IONIC_QINIT_SG, &eth->tx.descs,
				eth->tx.comps.dma, eth->tx.sgs.dma) ?:
	       ionic_queue_init(nic, IONIC_QTYPE_RX, 0, &eth->rx.descs, eth->rx.comps.dma, 0);
}

int ionic_txrx_start(struct ionic_eth *eth)
{
	struct ionic_nic *nic = eth->nic;
	int err;

	eth->rx_length = eth->netdev->mtu + VLAN_ETH_HLEN;
	err = ionic_queues_init(eth) ?:
	      ionic_irq_request(nic, IONIC_VECTOR_TXRX, ionic_txrx_interrupt, eth);
	if (err) {
		ionic_queue_free(eth, &eth->rx);
		ionic_queue_free(eth, &eth->tx);
		return err;
	}

	ionic_rx_fill(eth, GFP_KERNEL);
	napi_enable(&eth->napi);
	eth->started = true;

	err = ionic_queue_enable(nic, IONIC_QTYPE_RX, true) ?:
	      ionic_queue_enable(nic, IONIC_QTYPE_TX, true);
	if (err)
		ionic_txrx_stop(eth);
	else
		netif_start_queue(eth->netdev);
	return err;
}

void ionic_txrx_stop(struct ionic_eth *eth)
{
	struct ionic_nic *nic = eth->nic;
	union ionic_cmd quiesce = {};

	if (!eth->started)
		return;
	eth->started = false;
	napi_disable(&eth->napi);
	netif_trans_update(eth->netdev);	/* or an idle queue would look stuck at once */
	netif_tx_disable(eth->netdev);
	ionic_irq_free(nic, IONIC_VECTOR_TXRX, eth);

	quiesce.opcode = IONIC_CMD_LIF_SETATTR;
	quiesce.lif_attr.attr = IONIC_LIF_ATTR_STATE;
	quiesce.lif_attr.state = IONIC_LIF_QUIESCE;
	if (ionic_queue_enable(nic, IONIC_QTYPE_TX, false) ||
	    ionic_queue_enable(nic, IONIC_QTYPE_RX, false) || ionic_lifq_cmd(nic, &quiesce, NULL))
		ionic_nic_cut_off(nic, "the Ethernet queues do not stop");

	ionic_queue_free(eth, &eth->rx);
	ionic_queue_free(eth, &eth->tx);
}
