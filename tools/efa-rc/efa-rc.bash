# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash

# The words come from the command's own help, so they cannot fall behind.
_efa_rc()
{
	local cur prev words cword word command='' choices

	_init_completion -n : || return
	for word in "${words[@]:1:cword-1}"; do
		[[ $command || $word == -* ]] || command=$word
	done

	case $command:$prev:$cur in
	*:--nqn:* | *:--host:* | *:--port:* | *:--wait:* | *:--seconds:*)
		return
		;;
	*:*:-*)
		choices=$("$1" ${command:+"$command"} --help | grep -o -- '--[a-z-]*')
		;;
	*:--secret:* | *:--output:* | *:--report:* | export:*)
		_filedir
		return
		;;
	check:* | bench:* | connect:*)
		_known_hosts_real -- "$cur"
		return
		;;
	unexport:*)
		choices=$("$1" status 2> /dev/null | awk '$1 == "export" { print $2 }')
		;;
	disconnect:*)
		choices=$("$1" status 2> /dev/null | awk '$1 == "volume" { print $2 }')
		;;
	:*)
		choices=$("$1" --help | sed -n 's/^    \([a-z]\+\).*/\1/p')
		;;
	esac

	# Not by compgen -W, which would expand what an NQN holds.
	while read -r word; do
		[[ $word && $word == "$cur"* ]] && COMPREPLY+=("$(printf %q "$word")")
	done < <(sort -u <<< "${choices-}")
	__ltrim_colon_completions "$cur"
}

complete -F _efa_rc efa-rc
