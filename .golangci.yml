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
    - unparam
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
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
