package commands

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/client"
	"mcpq/output"
)

// loopOptions are the flags with which call makes more than one request.
type loopOptions struct {
	client.Loop
	paginate, until string
}

const defaultEvery = 2 * time.Second

func retryFlags(into *client.Retry) []cli.Flag {
	return []cli.Flag{
		parsedInto(&into.Times, "retry", "`N` retry up to N times after a tool error, a lost connection or a server error", func(value string) (int, error) {
			n, err := strconv.ParseUint(value, 10, 31)
			if err != nil {
				return 0, fmt.Errorf("%q is not a number from 0 up", value)
			}
			return int(n), nil
		}),
		toggle(&into.Idempotent, "idempotent", "with --retry, also repeat a call that may already have run, even if the tool is not marked safe to repeat"),
	}
}

func (o *loopOptions) flags(retry *client.Retry) []cli.Flag {
	o.Every = defaultEvery
	return group("Loops", append([]cli.Flag{
		notEmpty(&o.paginate, "paginate", "`ARG=FILTER` fetch every page: repeat the call with ARG set to this jq filter's output, until the output is null, false or empty"),
		number(&o.MaxPages, "max-pages", "with --paginate, stop after this many pages"),
		notEmpty(&o.until, "until", "`FILTER` repeat the call until this jq filter is true, and print only the last result"),
		duration(&o.Every, "every", "with --until, how long to wait between calls"),
		toggle(&o.FollowLinks, "follow-links", "read each resource_link from the same server, and include its contents in the result"),
	}, retryFlags(retry)...)...)
}

// compile checks the flags against each other, and compiles their filters.
func (o *loopOptions) compile(line commandLine, scope *output.Scope) (err error) {
	if err := cmp.Or(line.needs("max-pages", "paginate"), line.needs("every", "until"), line.needs("idempotent", "retry")); err != nil {
		return err
	}
	for _, flag := range []string{"paginate", "until", "retry", "follow-links"} {
		if line.values(flag) != nil && line.has("detach") {
			return fault.Usage.Errorf("--%s needs the call's result, for which --detach does not wait; leave one of them out", flag)
		}
	}
	if o.Scope = scope; o.until != "" {
		if o.Until, err = output.CompileFilter("--until", o.until, scope); err != nil {
			return err
		}
	}
	if o.paginate == "" {
		return nil
	}
	key, filter, _ := strings.Cut(o.paginate, "=")
	if o.Key = strings.TrimSpace(key); o.Key == "" || filter == "" || filter[0] == '=' {
		return fault.Usage.Errorf("--paginate takes ARG=FILTER, as in cursor=data.nextCursor")
	}
	o.Next, err = output.CompileFilter("--paginate", filter, scope)
	return err
}
