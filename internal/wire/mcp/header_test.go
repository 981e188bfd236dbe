package mcp

import (
	"strings"
	"testing"

	"mcpq/internal/wire/rawjson"
)

func FuzzHeader(f *testing.F) {
	for _, seed := range []string{"plain", " padded ", "a\r\nb", "=?base64?x?=", "=?base64?=", "世界", `{"inputSchema":{"properties":{"a":{"type":"string","x-mcp-header":"A"}}}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		encoded := EncodeHeader(text)
		if decoded, ok := DecodeHeader(encoded); !ok || decoded != text || !isPrintable(encoded) || strings.TrimSpace(encoded) != encoded {
			t.Fatalf("%q became %q, and then %q", text, encoded, decoded)
		}
		headers, _ := ParamHeaders(rawjson.Value(text))
		for _, header := range headers {
			if !IsToken(header.Header) {
				t.Fatalf("%q is no header name", header.Header)
			}
		}
	})
}
