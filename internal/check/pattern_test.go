package check

import (
	"strings"
	"testing"
)

func TestPatternsAreReadInUnicodeMode(t *testing.T) {
	for want, patterns := range map[bool]string{
		true:  `^\d+-\d+$ [\w.-] [a\-z] (?<y>a)\k<y>\1 (?<!a)b{2,}? \p{L}+\u{1F600} [\ud83d\ude00-\ud83d\ude4f] \/\0\cJ [^] []`,
		false: `\d\- [\w-.] [a\_] \Aa\z (?s). a{ a{2,1} a{,2} ] } (a a) [a \1 a** a++ (?=a)* \x1 [z-a] \p \00 a\`,
	} {
		for pattern := range strings.FieldsSeq(patterns) {
			if fault := patternFault(pattern); (fault == "") != want {
				t.Errorf("%s: %q", pattern, fault)
			}
		}
	}
}
