package ask

import (
	"context"
	"fmt"
	"net/url"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/browse"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/weburl"
)

// visit handles a request to open a web page. It shows the full URL first, and opens a browser only if the user agrees.
func (a *Answers) visit(ctx context.Context, message, address string) (rawjson.Value, error) {
	page, err := url.Parse(address)
	if err != nil || !weburl.IsSecure(page) {
		return nil, fault.Input.Errorf("the server asks for %q to be opened, which is not an https address", address)
	}
	request := fmt.Sprintf("the server asks: %s\nvisit %s", message, page)
	switch {
	case a.Accept:
		a.terminal.streams.Say("mcpq: " + request)
		return elicitResult("accept"), nil
	case !a.Interactive:
		return nil, fault.Input.Errorf("%s, and run this again with --accept (or --decline)", request)
	}
	return a.terminal.converse(ctx, func() (rawjson.Value, error) {
		a.terminal.streams.Say("mcpq: " + request)
		if yes, err := a.terminal.Agrees(ctx, "Open this page of "+page.Host+"?"); !yes {
			return elicitResult("decline"), err
		}
		go func() { _ = browse.Open(page.String()) }() // If no browser opens, the user can copy the URL from the screen.
		_, err := a.terminal.streams.AskContext(ctx, "Press Enter when you are done there. ")
		return elicitResult("accept"), err
	})
}
