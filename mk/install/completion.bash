# Completion of karat for bash, and for zsh after `autoload bashcompinit; bashcompinit`.
# It reads the command's own --help. Where it offers nothing, the shell offers file names.

_karat() {
    local karat=${COMP_WORDS[0]} command=${COMP_WORDS[1]} words=
    local typed=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        words="$("$karat" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }') --help --version"
    elif [[ $typed == -* || $previous == --* ]]; then
        # An option's line starts "-o, --output FILE" or "--mode fast|exact".
        words=$("$karat" "$command" --help 2>/dev/null |
            awk -v typed="${typed:0:1}" -v previous="$previous" '
                /^options:/ { in_options = 1 }
                !in_options || !/^  (    )?-/ { next }
                { long = $1 ~ /,$/ ? 2 : 1; value = $(long + 1) }
                typed == "-" { print $long }
                typed != "-" && $long == previous && gsub(/\|/, " ", value) { print value }')
    fi
    # shellcheck disable=SC2207 # the words have no spaces, and zsh has no mapfile
    COMPREPLY=($(compgen -W "$words" -- "$typed"))
}

complete -o default -F _karat karat
