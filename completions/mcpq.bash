# bash completion for mcpq

_mcpq() {
	local kind line
	COMPREPLY=()
	{
		IFS= read -r kind
		while IFS= read -r line; do
			COMPREPLY+=("$line")
		done
	} < <("$1" __complete bash "=$2" "${COMP_LINE:0:COMP_POINT}" 2>/dev/null </dev/null)

	if [[ $kind == files ]]; then
		compopt -o default 2>/dev/null
	elif [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == *[=:/] ]]; then
		compopt -o nospace 2>/dev/null
	fi
}

complete -F _mcpq mcpq
