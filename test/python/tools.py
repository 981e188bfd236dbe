"""A FastMCP server, on stdio or on the port that it is given."""
import itertools
import sys
from typing import Literal

from fastmcp import Context, FastMCP
from mcp.types import ResourceLink
from pydantic import BaseModel

server = FastMCP("shop")


class Item(BaseModel):
    name: str
    count: int = 1
    parts: list["Item"] = []


@server.tool
def order(items: list[Item], note: str | None = None, speed: Literal["slow", "fast"] = "slow", labels: dict | None = None) -> dict:
    """Counts what is ordered."""
    return {"total": sum(item.count for item in items), "note": note, "speed": speed, "labels": labels}


@server.tool
async def greet(ctx: Context) -> str:
    """Asks for a name."""
    await ctx.report_progress(1, 2)
    return "hello " + (await ctx.elicit("Who are you?", response_type=str)).data


@server.tool
def stock(page: int = 1) -> list[Item]:
    """Lists the stock, an item a page."""
    return [Item(name=f"item {page}")] if page <= 3 else []


calls = itertools.count(1)


@server.tool(annotations={"readOnlyHint": True})
def delivery() -> dict:
    """Fails at every other call, and is done at the fourth."""
    call = next(calls)
    if call % 2:
        raise ConnectionError("the depot does not answer")
    return {"done": call >= 4}


@server.tool
def shelves() -> list[ResourceLink]:
    """Links to a shelf."""
    return [ResourceLink(type="resource_link", uri="shop://shelves/7", name="shelf")]


@server.resource("shop://shelves/{number}")
def shelf(number: int) -> str:
    return f"shelf {number}"


if len(sys.argv) > 1:
    server.run("http", host="127.0.0.1", port=int(sys.argv[1]), show_banner=False)
else:
    server.run(show_banner=False)
