# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash disable=SC2154 # the caller sets here, cache, suite and packages
# Makes a cached Debian root. Each step leaves a stamp and downloads are kept, so an interrupted run resumes.

# shellcheck source=scripts/setup/host.sh
. "$here/host.sh"
# shellcheck source=scripts/setup/archive.sh
. "$here/archive.sh"
# shellcheck source=scripts/setup/kernels.sh
. "$here/kernels.sh"

words() { sed 's/#.*//' | tr -d '\r' | xargs printf '%s\n' | LC_ALL=C sort -u; }

in_root() { "$here/enter" "$root" "$@"; }

download_packages() {
	# shellcheck disable=SC2086 # one package per word
	archive apt-get install --download-only --yes --target-release "$suite" \
		"?narrow(?essential,?codename(^$suite\$),?architecture(amd64))" apt $packages
}

bootstrap() {
	rm -rf "$root"
	mkdir "$root"
	# As an archive, so that the files end up belonging to the user, whoever that is.
	# Its working copy takes gigabytes, and /tmp may be in memory. Guests bring their own initrd.
	INITRD=No TMPDIR=${TMPDIR:-/var/tmp} mmdebstrap --variant=apt --verbose --format=tar --include="$packages" \
		--dpkgopt=force-unsafe-io --aptopt="$(host_apt_options)" --skip=download/empty \
		--setup-hook="mkdir -p \"\$1/var/cache/apt/archives\"" \
		--setup-hook="sync-in $(printf %q "$cache/archive/packages") /var/cache/apt/archives" \
		"$suite" - "$(archive_line deb "$suite")" |
		tar -x --no-same-owner --exclude='./dev/*' -C "$root"
}

# No binary package has the headers that a libibverbs provider needs.
unpack_rdma_core() {
	local version
	version=$(in_root dpkg-query --show --showformat="\${source:Version}" libibverbs1)
	mkdir -p "$root/usr/src/rdma-core"
	tar -xf "$(fetch_upstream_tarball rdma-core "$version")" --no-same-owner --strip-components=1 \
		-C "$root/usr/src/rdma-core"
}

# step TITLE CMD...: shows a dot every few seconds, and the end of the log on failure.
step() {
	local stamp=$home/step-$((++step_number)) started=$SECONDS
	[[ -e $stamp ]] && return
	printf '[%s/%s] %s ' "$step_number" "$steps" "$1" >&2
	shift
	while sleep 3 && kill -0 $$ 2>/dev/null; do printf .; done >&2 9>&- &
	ticker=$!
	"$@" >"$log" 2>&1
	kill "$ticker"
	ticker=
	touch "$stamp"
	echo " $((SECONDS - started)) s" >&2
}

explain_failure() {
	[[ ${ticker-} ]] || return 0
	kill "$ticker" 2>/dev/null || true
	echo " stopped"
	tail -n 12 "$log" | sed 's/^/    /'
	echo "toolbox: set-up did not finish; run the command again to resume. The log is $log"
}

# make_root STEPS: the first three of that many steps.
make_root() {
	steps=$1 step_number=0
	rm -f "$home/step-1" # a resumed run needs today's lists too
	step "Reading Debian's package lists" archive apt-get update --error-on=any
	step "Downloading packages" download_packages
	step "Installing packages" bootstrap
}

# provide_root NAME CONTENTS: prints the root's folder, after calling set_up if none has these contents yet.
provide_root() {
	home=$cache/$1-$(sha256sum <<<"$suite $2" | cut -c 1-12)
	root=$home/root
	log=$home/setup.log
	if [[ ! -e $home/ready ]]; then
		mkdir -p "$home"
		exec 3>&2 9>"$cache/lock"
		trap 'explain_failure >&3 2>&3' EXIT
		if ! flock --nonblock 9; then
			echo "toolbox: waiting for another set-up to finish" >&2
			flock 9
		fi
	fi
	if [[ ! -e $home/ready ]]; then
		find "$cache" -mindepth 2 -maxdepth 2 -path "*/$1-*/ready" -mtime +30 -printf '%h\0' | xargs -0 rm -rf
		prepare_host
		set_up
	fi
	touch "$home/ready"
	echo "$root"
}
