// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A recovery registers a new device. It gets the name and the network namespace
 * of the old one, or a container would lose its device to the host.
 */
#include <net/net_namespace.h>

#include "ib/rdma.h"

#define IONIC_NAME_PATTERN	"ionic_%d"

/* We keep only the namespace's cookie, since a reference would keep it alive. */
void ionic_remember_name(struct ionic_rdma *dev)
{
	struct net *net;

	strscpy(dev->nic->rdma_name, dev->ibdev.name, sizeof(dev->nic->rdma_name));
	rcu_read_lock();
	for_each_net_rcu(net)
		if (net_eq(net, read_pnet(&dev->ibdev.coredev.rdma_net)))
			dev->nic->rdma_net_cookie = net->net_cookie;
	rcu_read_unlock();
}

/* Takes a reference to that namespace, or to the host's if it has gone. */
static struct net *ionic_find_net(u64 cookie)
{
	struct net *net, *found = NULL;

	rcu_read_lock();
	for_each_net_rcu(net)
		if (net->net_cookie == cookie)
			found = maybe_get_net(net);
	rcu_read_unlock();
	return found ?: get_net(&init_net);
}

int ionic_register_by_name(struct ionic_rdma *dev)
{
	struct ionic_nic *nic = dev->nic;
	struct net *net = ionic_find_net(nic->rdma_net_cookie);
	int err = -ENFILE;

	write_pnet(&dev->ibdev.coredev.rdma_net, net);
	if (nic->rdma_name[0])
		err = ib_register_device(&dev->ibdev, nic->rdma_name, nic->dev);
	if (err == -ENFILE)
		err = ib_register_device(&dev->ibdev, IONIC_NAME_PATTERN, nic->dev);
	put_net(net);
	return err;
}
