#!/usr/bin/env bash
# Builds a released commit, and checks that today's mcpq opens what that one stores: run.sh COMMIT
set -euo pipefail
cd "$(dirname "$0")/../.."
released=$(mktemp -d)
trap 'rm -rf "$released"' EXIT
git archive "$1" | tar -x -C "$released"
(cd "$released" && CGO_ENABLED=0 go build -trimpath -o mcpq-released .)
PATH=$released:$PATH go test -tags compat -count=1 -run TestWhatTheReleaseStores ./test/acceptance
