"""The Python SDK's own OAuth server, on the port that it is given. It approves everyone, and prints each refresh."""
import secrets
import sys
import time

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.fastmcp import FastMCP
from mcp.shared.auth import OAuthToken


class Store:
    """What the SDK's handlers keep their clients and tokens in."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex()
        asked = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(code=code, client_id=client.client_id, expires_at=time.time() + 600, scopes=params.scopes or [], **asked)
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return self.issue(client, code.scopes)

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        del self.refresh[token.token]
        print("refreshed", *scopes, flush=True)
        return self.issue(client, scopes)

    async def load_access_token(self, token):
        return self.access.get(token)

    def issue(self, client, scopes):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        self.access[access] = AccessToken(token=access, client_id=client.client_id, scopes=scopes)
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=scopes)
        return OAuthToken(access_token=access, refresh_token=refresh, scope=" ".join(scopes))


port, store = int(sys.argv[1]), Store()
base = f"http://127.0.0.1:{port}"
registration = ClientRegistrationOptions(enabled=True, valid_scopes=["read", "write"])
settings = AuthSettings(issuer_url=base, resource_server_url=base + "/mcp", required_scopes=["read"], client_registration_options=registration)
server = FastMCP("guarded", host="127.0.0.1", port=port, auth_server_provider=store, auth=settings)


@server.tool()
def scopes() -> str:
    return " ".join(get_access_token().scopes)


@server.tool()
def expire() -> str:
    store.access.clear()
    return "done"


server.run("streamable-http")
