# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Completes ionicctl's commands, options and ports.

_ionicctl_ports() {
	local port name
	for port in /sys/bus/pci/devices/*; do
		[[ $(<"$port/vendor") == 0x1dd8 && $(<"$port/device") == 0x100[23] ]] || continue
		for name in "$port" "$port"/{net,infiniband}/*; do
			[[ -e $name ]] && echo "${name##*/}"
		done
	done
}

_ionicctl() {
	# shellcheck disable=SC2034 # bash-completion sets all four
	local cur prev words cword word command='' choices=()
	_init_completion -n : || return
	for word in "${words[@]:1:cword-1}"; do
		[[ $word != -* ]] && command=$word && break
	done
	[[ $prev == @(-[rin]|--rounds|--interval|--count) ]] && return

	case $command,$cur in
	,-*) choices=(--help --json --version) ;;
	,*) choices=(status doctor bind unbind selftest top) ;;
	bind,-* | unbind,-*) choices=(--help --json --force --persist) ;;
	selftest,-*) choices=(--help --json --rounds) ;;
	top,-*) choices=(--help --json --interval --count) ;;
	*,-*) choices=(--help --json) ;;
	*) mapfile -t choices < <(_ionicctl_ports) ;;
	esac
	# Not compgen -W, which would expand what a netdev's name holds.
	for word in "${choices[@]}"; do
		[[ $word == "$cur"* ]] && COMPREPLY+=("$(printf %q "$word")")
	done
	__ltrim_colon_completions "$cur"
}

complete -F _ionicctl ionicctl
