"""The webhook receiver, in a process of its own. It notes when each fire arrives."""

import asyncio
import sys

import msgspec
from aiohttp import web

from tests.servers import HOST
from tocsin import times

arrivals: list[tuple[int, bytes]] = []


async def take(request: web.Request) -> web.Response:
    arrivals.append((times.now(), await request.read()))
    return web.Response(status=204)


async def hang(_request: web.Request) -> web.Response:
    await asyncio.Event().wait()
    raise AssertionError


async def count(_request: web.Request) -> web.Response:
    return web.json_response(len(arrivals))


async def hand_over(_request: web.Request) -> web.Response:
    found = [(moment, msgspec.json.decode(body)["data"]) for moment, body in arrivals]
    arrivals.clear()
    return web.json_response(found)


if __name__ == "__main__":
    app = web.Application()
    app.add_routes(
        [
            web.post("/hooks/{user}", take),
            web.post("/dead", hang),
            web.get("/count", count),
            web.get("/arrivals", hand_over),
        ]
    )
    web.run_app(
        app, host=HOST, port=int(sys.argv[1]), backlog=1024, access_log=None, shutdown_timeout=0
    )
