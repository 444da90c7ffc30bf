# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# make [KDIR=/lib/modules/RELEASE/build] [modules|modules_install|clean]
KDIR ?= /lib/modules/$(shell uname -r)/build

.PHONY: modules modules_install clean
modules modules_install clean:
	@test -e "$(KDIR)/Makefile" || \
		{ echo "No kernel headers in $(KDIR): install linux-headers, or set KDIR." >&2; exit 1; }
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)" $@
