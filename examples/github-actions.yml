# A job that checks a deployed server each night. It expects mcpq on the runner's PATH.
name: check the MCP server
on:
  schedule:
    - cron: "17 3 * * *"

jobs:
  check:
    runs-on: self-hosted
    env:
      SERVER: https://mcp.example.com/mcp
      MCPQ_CLIENT_SECRET: ${{ secrets.MCP_CLIENT_SECRET }}
    steps:
      - uses: actions/checkout@v4
      - name: Log in, with no browser
        run: |
          echo "MCPQ_HOME=$RUNNER_TEMP/mcpq" >>"$GITHUB_ENV"
          MCPQ_HOME=$RUNNER_TEMP/mcpq mcpq login "$SERVER" --grant client-credentials --client-id nightly
      # docs/testing.md explains the next three steps.
      - name: Other clients can use the server
        run: mcpq check "$SERVER" --junit check.xml
      - name: No change breaks its callers
        run: mcpq diff server.snapshot.json "$SERVER"
      - name: Every sample call gives what it should
        run: mcpq batch "$SERVER" --strict --parallel 4 --timeout 2m --junit calls.xml <sample-calls.jsonl >results.jsonl
