package issuer

import (
	"fmt"
	"html"
	"net/http"

	"mcpq/internal/wire/page"
)

// formPage is filled in with fmt and not html/template, which would stop the linker from dropping unused methods
// and so slow down every start of mcpq.
const formPage = `<h1>Allow <bdi>%[1]s</bdi> to use <bdi>%[2]s</bdi>?</h1>
<dl>
<dt>Client</dt><dd><bdi>%[1]s</bdi> <small>%[3]s</small></dd>
<dt>Server</dt><dd>%[4]s</dd>
<dt>The login goes to</dt><dd><strong>%[5]s</strong></dd>
</dl>
<p>The client will be able to use this server as you, with every tool that you may use. Choose Allow only if you have just started this login yourself.</p>
<form method="post">
<label for="token">Your token</label>
<input id="token" name="token" type="password" autocomplete="current-password" autocapitalize="none" spellcheck="false" required autofocus aria-describedby="problem hint"%[7]s>
<p id="problem" role="alert">%[6]s</p>
<p id="hint"><small>The server's operator gave it to you. The client never sees it.</small></p>
<div>
<button name="decision" value="allow">Allow</button>
<button name="decision" value="deny" formnovalidate>Deny</button>
</div>
</form>`

func (i *Issuer) showForm(w http.ResponseWriter, status int, req request, mistake string) {
	source, invalid := "as it calls itself", ""
	if plain(req.client.Name) == "" {
		source = "which gave no name"
	} else if publisher := req.publisher(); publisher != "" {
		source = "as " + publisher + " calls it"
	}
	if mistake != "" {
		invalid = ` aria-invalid="true"`
	}
	text := html.EscapeString
	page.Show(w, status, fmt.Sprintf(formPage, text(req.clientName()), text(i.url.Host), text(source),
		text(i.opts.Resource.String()), text(req.destination()), text(mistake), invalid))
}

func (i *Issuer) showFailure(w http.ResponseWriter, status int, err error) {
	page.Show(w, status, "<h1>This login cannot continue</h1>\n<p role=\"alert\">"+html.EscapeString(err.Error())+
		".</p>\n<p>Go back to the client, and connect again.</p>")
}
