# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash disable=SC2154 # prepare sets the shared variables
# The guests' kernels. They come from other suites than the toolbox, so they are unpacked, not installed.
# Each gets /boot/guest/NAME/, with `release` and an uncompressed `vmlinux`, which boots 2 s sooner.

package_versions() { archive apt-cache madison "$1" | awk '/Packages$/ { print $3 }'; }

# Prints the source package of a kernel release as NAME=VERSION, if the archive has it.
kernel_source() {
	local name version
	name=linux-source-$(cut -d . -f 1,2 <<<"${1%%[+-]*}")
	version=$(package_versions "linux-headers-$1" | sed -n 1p)
	grep -qxF "$version" <(package_versions "$name") && echo "$name=$version"
}

newest_release() {
	local release
	for release in $(archive apt-cache pkgnames linux-headers- |
		sed -nE "s/^linux-headers-($1(\.[0-9]+)?(-[0-9]+|\+deb[0-9]+)-amd64)\$/\1/p" | sort -rV); do
		if [[ $(package_versions "linux-image-$release") ]] && kernel_source "$release" >/dev/null; then
			echo "$release"
			return
		fi
	done
	fail "the mirror has no kernel $1 with image, headers and source"
}

# The x86 boot protocol gives the set-up sectors, and the payload's place after them.
# The payload ends in 4 bytes that are not part of the compressed stream.
unpack_kernel() {
	local start length tool=zstd
	start=$((($(od -An -tu1 -j 0x1f1 -N 1 "$1") + 1) * 512 + $(od -An -tu4 -j 0x248 -N 4 "$1")))
	length=$(($(od -An -tu4 -j 0x24c -N 4 "$1") - 4))
	[[ $(od -An -tx1 -j "$start" -N 1 "$1") == *fd ]] && tool=xz
	head -c "$((start + length))" "$1" | tail -c "$length" | in_root "$tool" -dc
}

# offer_kernel NAME RELEASE
offer_kernel() {
	local image=$root/usr/lib/modules/$2/vmlinuz folder=$root/boot/guest/$1
	[[ -f $image && ! -L $image ]] || image=$root/boot/vmlinuz-$2
	mkdir -p "$folder"
	unpack_kernel "$image" >"$folder/vmlinux"
	echo "$2" >"$folder/release"
}

# add_kernel NAME SERIES_PATTERN
add_kernel() {
	local release package
	release=$(newest_release "$2")
	for package in $(archive apt-cache depends --important "linux-image-$release" "linux-headers-$release" |
		grep -oE 'linux-(image|headers|kbuild|base|binary|modules)-[0-9].*[^>]' | grep -v unsigned | sort -u); do
		unpack_package "$package"
	done
	in_root depmod "$release"
	offer_kernel "$1" "$release"
}

add_stable_kernels() {
	add_kernel 6.1 '6\.1'
	add_kernel 6.12 '6\.12'
}

# unpack_kernel_source TREE [PATTERN...]: the latest kernel's source, or a part of it.
unpack_kernel_source() {
	local file
	file=$(fetch_package "$(kernel_source "$(<"$root/boot/guest/latest/release")")")
	mkdir -p "$root$1"
	dpkg-deb --fsys-tarfile "$file" | tar -xO --wildcards './usr/src/linux-source-*.tar.xz' |
		tar -xJ --no-same-owner --strip-components=1 -C "$root$1" --wildcards --no-wildcards-match-slash "${@:2}"
}

# Debian ships the in-tree Ethernet driver but switches its RDMA half off.
build_upstream_driver() {
	local release tree=/usr/src/linux-upstream
	local rdma=drivers/infiniband/hw/ionic ethernet=drivers/net/ethernet/pensando/ionic
	release=$(<"$root/boot/guest/latest/release")
	unpack_kernel_source "$tree" "*/$rdma" "*/$ethernet" '*/include/uapi/rdma/ionic-abi.h' \
		'*/scripts/checkpatch.pl' '*/scripts/spelling.txt' '*/scripts/const_structs.checkpatch'
	in_root env -u MAKEFLAGS make -j "$(nproc)" -C "/lib/modules/$release/build" M="$tree/$rdma" \
		CONFIG_INFINIBAND_IONIC=m KCFLAGS="-I$tree/$ethernet" modules
	in_root strip --strip-debug "$tree/$rdma/ionic_rdma.ko"
	install -D -m 644 -t "$root/usr/lib/modules/$release/updates" "$root$tree/$rdma/ionic_rdma.ko"
	in_root depmod "$release"
}
