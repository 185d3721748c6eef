"""The webhook receiver. Some of its hooks answer late, so that a killed sender is in mid-call."""

import asyncio
import sys

from aiohttp import web

from benchmarks.delivery.receiver import hand_over, take
from tests.servers import HOST

_SLOW_SEC = 0.4


async def take_slowly(request: web.Request) -> web.Response:
    reply = await take(request)
    await asyncio.sleep(_SLOW_SEC)
    return reply


if __name__ == "__main__":
    app = web.Application()
    app.add_routes(
        [
            web.post("/hooks/{user}", take),
            web.post("/slow/{user}", take_slowly),
            web.get("/arrivals", hand_over),
        ]
    )
    web.run_app(app, host=HOST, port=int(sys.argv[1]), backlog=1024, access_log=None)
