version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - funlen
    - gocognit
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
  settings:
    errcheck:
      # Closing what was only read from cannot lose anything.
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (net.Listener).Close
        - (*os.File).Close
    funlen:
      lines: 60
      statements: 40
    gocognit:
      min-complexity: 25
  exclusions:
    rules:
      # The peers must offer the features that the newest revision deprecates.
      - path: test/peer/
        text: SA1019
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
