#!/bin/bash
# Prints the manual page, made from the command's own --help:  manual.sh PATH/TO/karat
set -euo pipefail
karat=$1

# Indented lines before the options are examples, and keep their layout.
to_roff() {
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" -e 's/`/\\(ga/g' -e 's/^\./\\\&./' | awk '
        /^usage: / { print ".B " substr($0, 8); next }
        /^options:/ { in_options = 1; next }
        in_options && /^  (    )?\\-/ {
            sub(/^ +/, "")
            split($0, parts, /  +/)
            print ".TP\n\\fB" parts[1] "\\fR"
            if (parts[2] != "") print parts[2]
            next
        }
        in_options { sub(/^ +/, ""); print "\\&" $0; next }
        /^ / { print ".EX\n" $0 "\n.EE"; next }
        /^$/ { print ".PP"; next }
        { print }'
}

cat <<END
.TH KARAT 1 "" "$("$karat" --version)" "User Commands"
.SH NAME
karat \\- run ONNX models on the CPU
.SH SYNOPSIS
.B karat
\\fICOMMAND\\fR [\\fIARGUMENT\\fR...] [\\fIOPTION\\fR...]
.SH COMMANDS
END
for command in $("$karat" --help | awk '/^  [a-z]/ { print $1 }'); do
    echo ".SS $command"
    "$karat" "$command" --help | to_roff
done
cat <<'END'
.SH ENVIRONMENT
.TP
.B KARAT_ISA
Caps the instruction set, as \fB\-\-isa\fR does.
.SH EXIT STATUS
END
"$karat" --help | sed -n 's/^Exit status: //p'
