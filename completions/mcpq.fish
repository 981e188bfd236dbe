# fish completion for mcpq

function __mcpq_complete
    set -l words (commandline -opc)
    set -l token (commandline -ct)
    set -l current (string unescape -- "$token")
    set -l lines ($words[1] __complete fish "=$current" $words[2..] 2>/dev/null </dev/null)
    if test "$lines[1]" = files
        __fish_complete_path "$token"
    else
        string join -- \n $lines[2..]
    end
end

complete -c mcpq -f -a '(__mcpq_complete)'
