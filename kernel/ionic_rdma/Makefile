# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# make [KDIR=/lib/modules/RELEASE/build] [modules|modules_install|clean]
# make [DESTDIR=FOLDER] dkms-source    copies what DKMS needs to /usr/src
KDIR ?= /lib/modules/$(shell uname -r)/build
release = $(patsubst /lib/modules/%/build,%,$(filter /lib/modules/%/build,$(KDIR:/=)))
dkms_folder = $(DESTDIR)/usr/src/ionic-rdma-$(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' dkms.conf)

.PHONY: modules modules_install clean dkms-source
modules modules_install clean:
	$(if $(word 2,$(CURDIR)),$(error kbuild cannot build in a path with a space. Move the checkout, or use DKMS))
	@test -e "$(KDIR)/Makefile" || \
		{ echo "No kernel headers in $(KDIR). On Debian: apt install linux-headers-$(or $(release),RELEASE)" >&2; exit 1; }
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)" $@

dkms-source:
	@for file in Kbuild Makefile dkms.conf $(filter-out tests/% probes.h %.mod.c,$(wildcard *.[ch] */*.[ch])); do \
		install -D -m 644 $$file "$(dkms_folder)/$$file" || exit; \
	done
	install -D -m 644 -t "$(dkms_folder)/abi" ../../abi/*.h
