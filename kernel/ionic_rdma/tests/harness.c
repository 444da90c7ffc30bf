// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Runs the kernel data path's test cases on ionic_0, through /sys/kernel/debug/ionic_rdma_test.
 *
 * Writing a case's name to "prepare" builds its rig. Writing to "run" then runs
 * it, and fails if the case does; the log says where. In between, a test can
 * change how the device behaves.
 */
#include <linux/debugfs.h>
#include <linux/module.h>

#include "tests/rig.h"

static DEFINE_MUTEX(harness_lock);
static struct ib_device *harness_device;
static const struct rig_case *harness_case;
static struct rig harness_rig;
static struct dentry *harness_folder;

static const struct rig_case *harness_find(const struct rig_case *cases, const char *name)
{
	for (; cases->name; cases++)
		if (sysfs_streq(cases->name, name))
			return cases;
	return NULL;
}

static void harness_clear(void)
{
	rig_close(&harness_rig);
	harness_case = NULL;
}

static ssize_t harness_prepare(struct file *file, const char __user *text, size_t size,
			       loff_t *position)
{
	char name[64] = {};
	int err;

	if (size >= sizeof(name) || copy_from_user(name, text, size))
		return -EINVAL;

	mutex_lock(&harness_lock);
	harness_clear();
	harness_case = harness_find(rig_cases, name) ?: harness_find(rig_fault_cases, name);
	err = harness_case && harness_device ?
		      rig_open(&harness_rig, harness_device, harness_case->type) : -ENOENT;
	if (err)
		harness_clear();
	mutex_unlock(&harness_lock);
	return err ?: size;
}

static ssize_t harness_run(struct file *file, const char __user *text, size_t size,
			   loff_t *position)
{
	int err = -ENOENT;

	mutex_lock(&harness_lock);
	if (harness_case) {
		harness_case->run(&harness_rig);
		err = harness_rig.failures ? -EBADE : 0;
	}
	harness_clear();
	mutex_unlock(&harness_lock);
	return err ?: size;
}

static const struct file_operations harness_prepare_ops = {
	.owner = THIS_MODULE,
	.write = harness_prepare,
};

static const struct file_operations harness_run_ops = {
	.owner = THIS_MODULE,
	.write = harness_run,
};

/* The cases look into the driver's own structures, so no other driver will do. */
static int harness_add(struct ib_device *device)
{
	if (strcmp(dev_name(&device->dev), "ionic_0") ||
	    strcmp(dev_driver_string(device->dev.parent), "ionic_rdma_pci"))
		return -EOPNOTSUPP;

	mutex_lock(&harness_lock);
	harness_device = device;
	mutex_unlock(&harness_lock);
	return 0;
}

static void harness_remove(struct ib_device *device, void *data)
{
	mutex_lock(&harness_lock);
	harness_clear();
	harness_device = NULL;
	mutex_unlock(&harness_lock);
}

static struct ib_client harness_client = {
	.name = KBUILD_MODNAME,
	.add = harness_add,
	.remove = harness_remove,
};

static int __init harness_init(void)
{
	int err = ib_register_client(&harness_client);

	if (err)
		return err;
	harness_folder = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("prepare", 0200, harness_folder, NULL, &harness_prepare_ops);
	debugfs_create_file("run", 0200, harness_folder, NULL, &harness_run_ops);
	return 0;
}
module_init(harness_init);

static void __exit harness_exit(void)
{
	debugfs_remove_recursive(harness_folder);
	ib_unregister_client(&harness_client);
}
module_exit(harness_exit);

MODULE_DESCRIPTION("Tests of ionic_rdma_pci's kernel data path");
MODULE_LICENSE("Dual BSD/GPL");
