#compdef mcpq

_mcpq() {
	local line value
	local -a lines whole whole_labels open open_labels
	lines=("${(@f)$("${(Q)words[1]}" __complete zsh "=${(Q)PREFIX}" "${(@Q)words[2,CURRENT-1]}" 2>/dev/null </dev/null)}")
	if [[ $lines[1] == files ]]; then
		_files
		return
	fi
	for line in "${(@)lines[2,-1]}"; do
		value=${line%%$'\t'*}
		line=${line#*$'\t'}
		if [[ $value == *[=:/] ]]; then
			open+=("$value") open_labels+=("$value${line:+  -- $line}")
		else
			whole+=("$value") whole_labels+=("$value${line:+  -- $line}")
		fi
	done
	compadd -l -d whole_labels -a whole
	compadd -l -d open_labels -S '' -a open
}

if [[ $funcstack[1] == _mcpq ]]; then
	_mcpq "$@"
else
	compdef _mcpq mcpq
fi
