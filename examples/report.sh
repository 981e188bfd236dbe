#!/bin/sh
# Counts the words of the files that it is given, with one server for all its calls.
set -eu

# The session ends with this script, even if the script is killed.
session=report-$$
# RECORD=FILE keeps a recording of a run, and SERVER=replay:FILE repeats it offline.
mcpq session start "$session" "${SERVER:-script:$(dirname "$0")/tools.json}" --while-pid $$ ${RECORD:+--record "$RECORD"}
trap 'mcpq session stop "$session"' EXIT

# A long job runs as a task while the rest goes on.
task=$(mcpq call "@$session" nap seconds=0 --detach)

for file; do
	words=$(mcpq call "@$session" words "text@$file" -q data.words)
	echo "$words words in $file"
done

# Many small calls are quickest as a batch.
printf '{"name":"%s"}\n' 1 2 3 | mcpq batch "@$session" greet --parallel 3 -q text

mcpq task wait "@$session" "$task"
