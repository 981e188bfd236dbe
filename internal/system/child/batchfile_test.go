package child

import "testing"

func TestBatchFileArgumentsStayArguments(t *testing.T) {
	got, err := batchCommandLine(`C:\a b\npx.cmd`, []string{`a&b`, `"|c`, `%PATH%`, `dir\`, ``})
	want := `cmd.exe /e:on /v:off /d /s /c ""C:\a b\npx.cmd" "a&b" """|c" "%%cd:~,%PATH%%cd:~,%" "dir\\" """`
	if err != nil || got != want {
		t.Errorf("got  %s (%v)\nwant %s", got, err, want)
	}
	if _, err := batchCommandLine("a.cmd", []string{"x\ny"}); err == nil {
		t.Error("a line break was accepted")
	}
}
