package commands

import "cmp"

// flagFor maps a field of a library's options to the flag that sets it, so that the library's errors can name the flag.
func flagFor(field string) string {
	return cmp.Or(map[string]string{
		// These are fields of mcpconn.
		"ConnectTimeout": "--connect-timeout", "MaxMessage": "--max-message", "Protocol": "--protocol",
		"RoundTripper": "--cacert", "Transport": "--transport",

		// These are fields of auth.
		"AllowHTTP": "--allow-http", "AssertionFile": "--assertion-file", "AuthorizeParams": "--authorize-param",
		"ClientAssertionAudience": "--client-assertion-audience",
		"ClientID":                "--client-id", "ClientKeyFile": "--client-key", "ClientMetadataURL": "--client-metadata-url",
		"Grant": "--grant", "Header": "-H", "IDPIssuer": "--idp-issuer", "IDPTokenEndpoint": "--idp-token-endpoint",
		"Issuer": "--issuer", "NoBrowser": "--no-browser", "NoResource": "--no-resource", "RedirectURI": "--redirect-uri",
		"Registration": "--registration", "Resource": "--resource", "Scopes": "--scope", "Store": "--store",
		"SubjectTokenFile": "--subject-token-file", "TokenEndpoint": "--token-endpoint",

		// These are fields of proxy.
		"AllowHosts": "--allow-host", "AllowOrigins": "--allow-origin", "Body": "--max-body",
		"InFlight": "--max-in-flight", "Memory": "--max-memory", "Sharing": "--shared", "Sessions": "--max-sessions",
	}[field], field)
}

// verifierFlagFor is flagFor for the proxy's JWT verifier, whose Issuer is set by --oauth-issuer.
func verifierFlagFor(field string) string {
	if field == "Issuer" {
		return "--oauth-issuer"
	}
	return flagFor(field)
}
