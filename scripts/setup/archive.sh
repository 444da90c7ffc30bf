# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash disable=SC2154 # prepare and host.sh set the shared variables
# Signed downloads from Debian's archive, through an apt that shares no state with the host's.

# archive_line TYPE SUITE [OPTION]
archive_line() { echo "$1 [signed-by=$keyring${3:+ $3}] $mirror $2 main"; }

# configure_archive ARCHITECTURES SUITE [KERNEL_SUITE...]
configure_archive() {
	local state=$cache/archive name
	mirror=$(host_mirror)
	mkdir -p "$state"/{empty,files,lists/partial,packages/partial}
	touch "$state/status"
	{
		archive_line deb-src "$2"
		archive_line deb "$2" "arch=$1"
		for name in "${@:3}"; do archive_line deb "$name" arch=amd64; done
	} >"$state/sources.list"
	cat >"$state/apt.conf" <<-EOF
		Dir::Etc::Parts "$state/empty";
		Dir::Etc::SourceList "$state/sources.list";
		Dir::Etc::SourceParts "$state/empty";
		Dir::Etc::Preferences "$state/status";
		Dir::Etc::PreferencesParts "$state/empty";
		Dir::State "$state";
		Dir::State::Status "$state/status";
		Dir::Cache "$state";
		Dir::Cache::Archives "$state/packages";
		APT::Architectures "$1";
		APT::Install-Recommends "false";
		APT::Sandbox::User "$(id -un)";
		Acquire::Languages "none";
		Debug::NoLocking "true";
		$(host_apt_options)
	EOF
}

archive() { APT_CONFIG=$cache/archive/apt.conf "$@"; }

# Prints the path of the downloaded file.
fetch_package() {
	local file
	file=$(cd "$cache/archive/empty" && archive apt-get download --print-uris "$1" | cut -d ' ' -f 2)
	(cd "$cache/archive/files" && archive apt-get download "$1" >&2)
	echo "$cache/archive/files/$file"
}

# unpack_package PACKAGE [FOLDER]
unpack_package() {
	local file
	file=$(fetch_package "$1")
	dpkg-deb --fsys-tarfile "$file" | tar -x --no-same-owner --keep-directory-symlink -C "$root" "${@:2}"
}

# fetch_upstream_tarball SOURCE VERSION: mirrors do not always have the other files of a source package.
fetch_upstream_tarball() {
	local uri file hash
	read -r uri file _ hash < <(cd "$cache/archive/empty" &&
		archive apt-get source --print-uris "$1=$2" | grep -E '\.orig\.tar\.[a-z]+ ')
	archive /usr/lib/apt/apt-helper download-file "${uri//\'/}" "$cache/archive/files/$file" "$hash" >&2
	echo "$cache/archive/files/$file"
}
