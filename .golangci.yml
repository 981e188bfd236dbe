version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - funlen
    - gocognit
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
  settings:
    depguard:
      # Imports run down the layers of docs/architecture.md. Each rule lists what its layer may use.
      rules:
        base:
          list-mode: lax
          files: ["**/internal/base/**", "!$test"]
          allow: [mcpq/internal/base]
          deny: &upward
            - {pkg: mcpq/, desc: that is not below this layer}
            - {pkg: github.com/urfave/cli, desc: "only commands, completions and man know the command line"}
        wire:
          list-mode: lax
          files: ["**/internal/wire/**", "!$test"]
          allow: [mcpq/internal/base, mcpq/internal/wire]
          deny: *upward
        policy:
          list-mode: lax
          files: ["**/internal/policy/**", "**/internal/relay/caller/**", "!$test"]
          allow: [mcpq/internal/base, mcpq/internal/wire, mcpq/internal/policy]
          deny: *upward
        system:
          list-mode: lax
          files: ["**/internal/system/**", "!$test"]
          allow: [mcpq/internal/base, mcpq/internal/wire, mcpq/internal/system]
          deny: *upward
        on-system:
          list-mode: lax
          files: ["**/internal/store/**", "**/internal/arguments/**", "**/internal/search/**", "**/internal/skill/**", "**/internal/contract/**", "**/internal/check/**", "**/mcpconn/**", "**/output/**", "!$test"]
          allow: [mcpq/internal/base, mcpq/internal/wire, mcpq/internal/system, mcpq/internal/arguments/schema, mcpq/internal/arguments/args, mcpq/internal/relay/caller, mcpq/internal/policy]
          deny: *upward
        auth:
          list-mode: lax
          files: ["**/auth/**", "!$test"]
          allow: [mcpq/internal/base, mcpq/internal/wire, mcpq/internal/system, mcpq/internal/relay/caller]
          deny: *upward
        relay:
          list-mode: lax
          files: ["**/internal/relay/**", "**/proxy/**", "!$test"]
          allow: [mcpq/internal/base, mcpq/internal/wire, mcpq/internal/arguments/schema, mcpq/internal/search, mcpq/internal/check, mcpq/internal/policy, mcpq/mcpconn, mcpq/internal/relay]
          deny: *upward
        servers:
          list-mode: lax
          files: ["**/internal/servers/**", "!$test"]
          allow: [mcpq/internal/base, mcpq/internal/wire, mcpq/internal/system, mcpq/internal/arguments, mcpq/internal/store/recording, mcpq/internal/skill, mcpq/mcpconn, mcpq/internal/relay, mcpq/internal/servers]
          deny: *upward
        no-rules:
          list-mode: lax
          files: ["**/internal/servers/group/**", "**/internal/session/**", "!$test"]
          deny:
            - {pkg: mcpq/internal/policy, desc: a group only routes and a session only holds servers; rules belong in the gate}
            - {pkg: mcpq/internal/relay/gate, desc: a group only routes and a session only holds servers; rules belong in the gate}
        target-and-ask:
          list-mode: lax
          files: ["**/internal/target/**", "**/internal/ask/**", "**/internal/admit/**", "!$test"]
          allow: [mcpq/internal/admit, mcpq/internal/policy, mcpq/internal/base, mcpq/internal/wire, mcpq/internal/system, mcpq/internal/arguments, mcpq/internal/store, mcpq/internal/relay, mcpq/internal/servers, mcpq/mcpconn, mcpq/auth, mcpq/proxy, mcpq/output, mcpq/internal/contract]
          deny: *upward
        client-and-session:
          list-mode: lax
          files: ["**/internal/client/**", "**/internal/session/**", "**/internal/setup/**", "**/internal/published/**", "**/internal/export/**", "!$test"]
          allow: [mcpq/internal/base, mcpq/internal/wire, mcpq/internal/system, mcpq/internal/arguments, mcpq/internal/store, mcpq/internal/relay, mcpq/internal/servers, mcpq/mcpconn, mcpq/auth, mcpq/proxy, mcpq/output, mcpq/internal/target, mcpq/internal/ask, mcpq/internal/contract, mcpq/internal/check, mcpq/internal/skill, mcpq/internal/client, mcpq/internal/published]
          deny: *upward
        examples:
          list-mode: lax
          files: ["**/example_test.go"]
          deny: [{pkg: mcpq/internal, desc: another module could not import it}]
        top:
          list-mode: lax
          files: ["**/commands/**", "**/completions/**", "**/man/**", "!$test"]
          deny:
            - {pkg: mcpq/test, desc: the product never uses its tests}
            - {pkg: mcpq/internal/relay, desc: the command line reaches a bridge through proxy}
            - {pkg: mcpq/internal/servers, desc: the command line reaches a server through target}
    errcheck:
      # Closing what was only read from cannot lose anything.
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (net.Listener).Close
        - (net.Conn).Close
        - (*os.File).Close
        - (*os.Root).Close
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
