"""A FastMCP server, on stdio or on the port that it is given."""
import sys
from typing import Literal

from fastmcp import Context, FastMCP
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


@server.resource("shop://shelves/{number}")
def shelf(number: int) -> str:
    return f"shelf {number}"


if len(sys.argv) > 1:
    server.run("http", host="127.0.0.1", port=int(sys.argv[1]), show_banner=False)
else:
    server.run(show_banner=False)
