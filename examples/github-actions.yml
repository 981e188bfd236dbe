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
      - name: The server is up, and its tools have not changed
        run: |
          mcpq status "$SERVER"
          mcpq list "$SERVER" -q '.[].name' | diff expected-tools.txt -
      - name: Every sample call succeeds
        run: mcpq batch "$SERVER" --parallel 4 --timeout 2m <sample-calls.jsonl >results.jsonl
