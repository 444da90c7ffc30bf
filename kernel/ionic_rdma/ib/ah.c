// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Address handles, and the header templates that they share with RC QPs.
 *
 * The connection manager makes and destroys handles with interrupts off, so those
 * calls never wait for the firmware. Instead, a send that uses a new handle holds
 * its doorbell back (post.c), and a work item destroys the old ones.
 */
#include <linux/if_vlan.h>
#include <linux/udp.h>
#include <net/inet_ecn.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <rdma/ib_cache.h>

#include "ib/rdma.h"

/* The device fills in lengths and checksums. These are the values that it is used to. */
#define IONIC_TEMPLATE_UDP_LENGTH	32
#define IONIC_TEMPLATE_IPV4_LENGTH	0xffff
#define IONIC_MAX_SERVICE_LEVEL		15

static void ionic_path_append(struct ionic_path *path, const void *header, size_t size)
{
	memcpy(path->bytes + path->size, header, size);
	path->size += size;
}

static int ionic_path_add_ethernet(struct ionic_path *path, const struct rdma_ah_attr *attr,
				   u16 protocol)
{
	struct vlan_hdr tag = { .h_vlan_encapsulated_proto = htons(protocol) };
	struct ethhdr ethernet;
	u16 vid;
	int err;

	err = rdma_read_gid_l2_fields(attr->grh.sgid_attr, &vid, ethernet.h_source);
	if (err)
		return err;
	memcpy(ethernet.h_dest, attr->roce.dmac, ETH_ALEN);
	ethernet.h_proto = htons(vid < VLAN_N_VID ? ETH_P_8021Q : protocol);
	ionic_path_append(path, &ethernet, sizeof(ethernet));

	if (vid < VLAN_N_VID) {
		tag.h_vlan_TCI = htons(vid | ((attr->sl << VLAN_PRIO_SHIFT) & VLAN_PRIO_MASK));
		ionic_path_append(path, &tag, sizeof(tag));
		path->profile |= IONIC_HEADER_VLAN_IPV4;
	}
	return 0;
}

static void ionic_path_add_ipv4(struct ionic_path *path, const struct ib_global_route *grh, u8 tos)
{
	struct iphdr ip = {
		.version = 4,
		.ihl = sizeof(ip) / 4,
		.tos = tos,
		.tot_len = htons(IONIC_TEMPLATE_IPV4_LENGTH),
		.frag_off = htons(IP_DF),
		.ttl = grh->hop_limit,
		.protocol = IPPROTO_UDP,
	};

	memcpy(&ip.saddr, &grh->sgid_attr->gid.raw[12], sizeof(ip.saddr));
	memcpy(&ip.daddr, &grh->dgid.raw[12], sizeof(ip.daddr));
	ionic_path_append(path, &ip, sizeof(ip));
}

static void ionic_path_add_ipv6(struct ionic_path *path, const struct ib_global_route *grh, u8 tos)
{
	struct ipv6hdr ip = {
		.payload_len = htons(IONIC_TEMPLATE_UDP_LENGTH),
		.nexthdr = IPPROTO_UDP,
		.hop_limit = grh->hop_limit,
	};

	/* UCX leaves the upper bits set. */
	ip6_flow_hdr(&ip, tos, htonl(grh->flow_label & IB_GRH_FLOWLABEL_MASK));
	memcpy(&ip.saddr, &grh->sgid_attr->gid, sizeof(ip.saddr));
	memcpy(&ip.daddr, &grh->dgid, sizeof(ip.daddr));
	ionic_path_append(path, &ip, sizeof(ip));
	path->profile |= IONIC_HEADER_IPV6;
}

int ionic_path_build(struct ionic_path *path, const struct rdma_ah_attr *attr, u16 udp_port, u8 ecn)
{
	const struct ib_global_route *grh = &attr->grh;
	u8 tos = (grh->traffic_class & ~INET_ECN_MASK) | ecn;
	struct udphdr udp = {
		.source = htons(udp_port),
		.dest = htons(ROCE_V2_UDP_DPORT),
		.len = htons(IONIC_TEMPLATE_UDP_LENGTH),
	};
	bool ipv4;
	int err;

	if (attr->type != RDMA_AH_ATTR_TYPE_ROCE || !(attr->ah_flags & IB_AH_GRH) ||
	    !grh->sgid_attr || attr->sl > IONIC_MAX_SERVICE_LEVEL)
		return -EINVAL;
	ipv4 = rdma_gid_attr_network_type(grh->sgid_attr) == RDMA_NETWORK_IPV4;

	path->size = 0;
	path->profile = IONIC_HEADER_IPV4;
	err = ionic_path_add_ethernet(path, attr, ipv4 ? ETH_P_IP : ETH_P_IPV6);
	if (err)
		return err;
	if (ipv4)
		ionic_path_add_ipv4(path, grh, tos);
	else
		ionic_path_add_ipv6(path, grh, tos);
	ionic_path_append(path, &udp, sizeof(udp));
	return 0;
}

static int ionic_ah_install(struct ionic_rdma *dev, struct ionic_ah *ah,
			    const struct ionic_path *path)
{
	struct ionic_admin_create_ah create = {
		.header_size = cpu_to_le32(path->size),
		.pd = ionic_pd_id(ah->ibah.pd),
		.id = cpu_to_le32(ah->id),
		.header_profile = path->profile,
	};
	struct ionic_command command = IONIC_COMMAND(IONIC_ADMIN_CREATE_AH, create);

	command.path = path;
	command.path_offset = offsetof(struct ionic_admin_create_ah, header_addr);
	return ah->posted ? ionic_admin_post(dev, &command, &ah->ticket) :
			    ionic_admin_run(dev, &command);
}

/* A handle that nobody waited for may not exist. Any other must go, or its id is spoilt. */
static void ionic_ah_remove(struct ionic_rdma *dev, u32 id)
{
	struct ionic_admin_destroy destroy = { .id = cpu_to_le32(id) };
	struct ionic_command command = IONIC_COMMAND(IONIC_ADMIN_DESTROY_AH, destroy);

	ionic_admin_run(dev, &command);
	if (command.status && command.status != IONIC_ADMIN_BAD_INDEX)
		ionic_admin_destroy(dev, IONIC_ADMIN_DESTROY_AH, id);
	ionic_id_put(&dev->ah_ids, id);
}

static int ionic_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
			   struct ib_udata *udata)
{
	struct ionic_ah *ah = container_of(ibah, struct ionic_ah, ibah);
	struct ionic_rdma *dev = to_ionic(ibah->device);
	struct ionic_ah_resp response = {};
	struct ionic_path path;
	int id, err;

	err = udata ? ionic_read_request(udata, &response, 0, 0, sizeof(response.ahid)) : 0;
	err = err ?: ionic_path_build(&path, init->ah_attr, IONIC_AH_UDP_PORT, INET_ECN_NOT_ECT);
	if (err)
		return err;
	id = ionic_id_get(&dev->ah_ids);
	if (id < 0)
		return id;

	ah->id = id;
	ah->posted = !(init->flags & RDMA_CREATE_AH_SLEEPABLE);
	ah->attr = *init->ah_attr;
	ah->attr.grh.sgid_attr = NULL;
	err = ionic_ah_install(dev, ah, &path);
	if (err) {
		ionic_id_put(&dev->ah_ids, id);
		return err;
	}

	response.ahid = id;
	err = udata ? ionic_write_response(udata, &response, sizeof(response)) : 0;
	if (err)
		ionic_ah_remove(dev, id);
	return err;
}

static int ionic_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	*attr = container_of(ibah, struct ionic_ah, ibah)->attr;
	return 0;
}

void ionic_retire_ahs(struct work_struct *work)
{
	struct ionic_rdma *dev = container_of(work, struct ionic_rdma, retire_ahs);
	unsigned long id;

	for_each_set_bit(id, dev->retired_ahs, dev->ah_ids.end) {
		clear_bit(id, dev->retired_ahs);
		ionic_ah_remove(dev, id);
	}
}

static int ionic_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	u32 id = container_of(ibah, struct ionic_ah, ibah)->id;
	struct ionic_rdma *dev = to_ionic(ibah->device);

	if (flags & RDMA_DESTROY_AH_SLEEPABLE) {
		ionic_ah_remove(dev, id);
	} else {
		set_bit(id, dev->retired_ahs);
		queue_work(dev->wq, &dev->retire_ahs);
	}
	return 0;
}

const struct ib_device_ops ionic_ah_ops = {
	.create_ah = ionic_create_ah,
	.create_user_ah = ionic_create_ah,
	.query_ah = ionic_query_ah,
	.destroy_ah = ionic_destroy_ah,
	INIT_RDMA_OBJ_SIZE(ib_ah, ionic_ah, ibah),
};
