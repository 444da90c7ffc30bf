# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# What set-up needs from the machine that it runs on.

keyring=/usr/share/keyrings/debian-archive-keyring.gpg
# Those that get packages. The last is the toolbox's.
# shellcheck disable=SC2034
suites=(bookworm trixie forky)
# shellcheck disable=SC2034
declare -A debian_release=([bookworm]=12 [trixie]=13 [forky]=14)

fail() {
	echo "toolbox: $*" >&2
	exit 1
}

cache_folder() { readlink -m "${IONIC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ionic-rdma}"; }

install_on_host() {
	local as_root=()
	((EUID == 0)) || as_root=(sudo)
	echo "Installing $* on this machine" >&2
	# An unrelated source may fail to update; whether the packages install is what counts.
	"${as_root[@]}" apt-get update -qq >&2 || true
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >&2 ||
		fail "missing packages; as root, run: apt-get install $*"
}

prepare_host() {
	[[ $(uname -m) == x86_64 ]] || fail "needs an x86-64 machine, not $(uname -m)"
	command -v apt-get >/dev/null || fail "needs a machine with apt, such as Debian 12"

	local missing=()
	command -v mmdebstrap >/dev/null || missing+=(mmdebstrap)
	command -v xz >/dev/null || missing+=(xz-utils)
	command -v mount >/dev/null || missing+=(mount)
	[[ -e $keyring ]] || missing+=(debian-archive-keyring)
	((EUID == 0)) || command -v newuidmap >/dev/null || missing+=(uidmap)
	((${#missing[@]} == 0)) || install_on_host "${missing[@]}"

	if ((EUID == 0)); then
		unshare --mount true || fail "needs mount namespaces; in a container, that takes CAP_SYS_ADMIN"
	else
		unshare --map-root-user --mount true || fail "needs unprivileged user namespaces, or root"
		grep -qsE "^($(id -un)|$EUID):" /etc/subuid ||
			fail "needs subordinate ids; as root, run:" \
				"usermod --add-subuids 200000-265535 --add-subgids 200000-265535 $(id -un)"
	fi
}

# The source that serves this machine's own release.
host_mirror() {
	if [[ ${IONIC_MIRROR-} ]]; then
		echo "$IONIC_MIRROR"
		return
	fi
	local release
	release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
	apt-get indextargets --no-release-info --format "\$(RELEASE) \$(COMPONENT) \$(REPO_URI)" |
		awk -v release="$release" '
			($1 == release || $1 == "stable") && $2 == "main" && $3 !~ /^cdrom/ && !found { print $3; found = 1 }
			END { exit !found }' ||
		fail "apt's sources name no Debian mirror; set IONIC_MIRROR to one"
}

# Proxies, certificates and date checks, as this machine's apt has them.
host_apt_options() {
	echo 'Acquire::Retries "3";'
	apt-config dump --no-empty | sed -nE '/^Acquire::(https?::|Check-)/Ip'
}
