name: mcpq
arch: ${ARCH}
version: ${VERSION}
section: utils
maintainer: The mcpq project
description: curl and jq for the Model Context Protocol
contents:
  - { src: "${STAGE}/mcpq", dst: /usr/bin/mcpq, expand: true }
  - { src: man/pages/*.1, dst: /usr/share/man/man1/ }
  - { src: man/pages/*.5, dst: /usr/share/man/man5/ }
  - { src: completions/mcpq.bash, dst: /usr/share/bash-completion/completions/mcpq }
  - { src: completions/mcpq.zsh, dst: /usr/share/zsh/vendor-completions/_mcpq }
  - { src: completions/mcpq.fish, dst: /usr/share/fish/vendor_completions.d/mcpq.fish }
  - { src: README.md, dst: /usr/share/doc/mcpq/README.md }
  - { src: docs, dst: /usr/share/doc/mcpq/docs, type: tree }
  - { src: examples, dst: /usr/share/doc/mcpq/examples, type: tree }
