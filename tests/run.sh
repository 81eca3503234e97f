#!/bin/bash
# Runs cmocka programs and then, after --, a pytest command. Ends with `N passed, N failed`.
#
#   tests/run.sh PROGRAM... [-- python -m pytest ARGUMENT...]
set -uo pipefail

passed=0 failed=0 skipped=0
log=$(mktemp)
trap 'rm -f "$log"' EXIT

# Adds one runner's counts. One that fails and names no test, as in a crash, is itself a failure.
tally() {
    local status=$1 good=$2 bad=$3
    ((status != 0 && bad == 0)) && bad=1
    passed=$((passed + good)) failed=$((failed + bad))
}

# The sum of the numbers before a word in pytest's last line: "3 failed, 10 passed in 2s".
pytest_count() {
    tail -n 1 "$log" | grep -oE "[0-9]+ ($1)" | awk '{ sum += $1 } END { print sum + 0 }'
}

while (($# > 0)) && [[ $1 != -- ]]; do
    CMOCKA_MESSAGE_OUTPUT=TAP "$1" >"$log" 2>&1
    status=$?
    good=$(grep '^ok ' "$log" | grep -vc '# SKIP')
    tally "$status" "$good" "$(grep '^not ok ' "$log" | grep -vc '# SKIP')"
    skipped=$((skipped + $(grep -c '# SKIP' "$log")))
    if ((status == 0)); then
        echo "ok      $1 ($good tests)"
    else
        grep -v '^ok ' "$log"
        echo "FAILED  $1 (exit status $status)"
    fi
    shift
done

if (($# > 1)); then
    shift
    "$@" -q --color=no | tee "$log"
    tally $? "$(pytest_count passed)" "$(pytest_count 'failed|error')"
    skipped=$((skipped + $(pytest_count skipped)))
fi

((skipped > 0)) && echo "$skipped skipped"
echo "$passed passed, $failed failed"
((failed == 0 && passed > 0))
