package gate

import (
	"slices"

	"mcpq/internal/policy"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// withholdRoots stops a client's roots from reaching the server, if a rule requires that. Some servers, such as
// the reference file server, would replace the folders that the operator allowed with the client's roots.
func (p *passage) withholdRoots() error {
	if !slices.ContainsFunc(p.rules, func(r *policy.Rule) bool { return r.WithholdRoots }) {
		return nil
	}
	m := p.x.Request
	if m.IsResponse() { // A server may ask for roots even though the capability was removed from the handshake.
		if givesRoots(m.Result) {
			p.x.Request = jsonrpc.NewResponse(m.ID, nil, errRootsWithheld())
		}
		return nil
	}
	if err := relay.CheckMembers(m.Params, "inputResponses"); err != nil {
		return err
	}
	for _, response := range m.Params.Get("inputResponses").Members() {
		if givesRoots(response) {
			return errRootsWithheld()
		}
	}
	path := []string{mcp.Meta, mcp.MetaCapabilities}
	if m.Method == mcp.Initialize {
		path = []string{"capabilities"}
	}
	if capabilities := m.Params.Get(path...); capabilities.Get("roots") != nil {
		p.x.Request = m.WithParams(m.Params.WithPath(capabilities.Without("roots"), path...))
	}
	return nil
}

func givesRoots(result rawjson.Value) bool {
	return result.Get("roots") != nil || relay.CheckMembers(result, "roots") != nil
}

func errRootsWithheld() error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "the proxy does not forward its callers' roots to the server; ask its operator")
}
