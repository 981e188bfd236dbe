# A nightly job. It runs against the small tracker beside this file; set SERVER to use a real one.
SERVER ?= script:$(dir $(lastword $(MAKEFILE_LIST)))tracker.json
export MCPQ_TIMEOUT ?= 10m

all: issues.csv build.json quota.txt reports/summary.md

# Every page becomes part of one table. If a page fails, the target is not written.
issues.csv:
	mcpq call $(SERVER) list_issues --paginate cursor=data.nextCursor -q 'data.items[]' --format csv -o $@

# Wait for a job, and fail unless it went well.
build.json:
	mcpq call $(SERVER) build_status id=7 --until 'data.state != "running"' --every 100ms --assert 'data.state == "done"' -q data -o $@

# This tool is marked read-only, so it is safe to try again.
quota.txt:
	mcpq call $(SERVER) quota --retry 3 -o $@

# The result has links, whose resources are saved under their own names.
reports/summary.md:
	mcpq call $(SERVER) export_reports --follow-links -o reports/

.PHONY: all
