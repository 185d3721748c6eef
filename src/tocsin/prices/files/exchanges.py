"""Recognises the websocket frames of Binance and Coinbase, live or captured in a file."""

from collections.abc import Mapping
from typing import Any

NOT_A_TRADE = "not_a_trade"

Frame = Mapping[str, Any]

# An aggregate has a numbering of its own, but also the id of its last trade.
_BINANCE_TRADE_IDS = {"trade": "t", "aggTrade": "l"}
_COINBASE_TRADES = ("match", "last_match", "ticker")
_COINBASE_NOTICES = {"subscriptions": "channels", "error": "message", "status": "products"}
_COINBASE_OTHERS = (
    *("heartbeat", "snapshot", "l2update", "auction"),
    *("received", "open", "done", "change", "activate"),
)


def trade_in(frame: Frame) -> dict[str, Any] | str | None:
    """A tick's fields; `NOT_A_TRADE` for an exchange's other frames; None for anything else.

    `frame` has its keys as they were sent, since Binance's `t` is not its `T`. The values are not
    checked: `read_tick` does that.
    """
    if "symbol" in frame:  # a plain tick may have any other fields
        return None
    return _of_binance(frame) or _of_coinbase(frame)


def _of_binance(frame: Frame) -> dict[str, Any] | str | None:
    is_wrapped = isinstance(frame.get("stream"), str) and "data" in frame
    event = frame["data"] if is_wrapped else frame
    if isinstance(event, Mapping) and isinstance(event.get("e"), str) and "E" in event:
        if trade_id := _BINANCE_TRADE_IDS.get(event["e"]):
            return _tick(event, "s", "p", "T", trade_id)
        return NOT_A_TRADE
    is_reply = frame.keys() - {"id"} in ({"result"}, {"error"}, {"code", "msg"})
    return NOT_A_TRADE if is_wrapped or is_reply else None


def _of_coinbase(frame: Frame) -> dict[str, Any] | str | None:
    kind = frame.get("type")
    if not isinstance(kind, str):
        return None
    if kind in _COINBASE_NOTICES:
        return NOT_A_TRADE if _COINBASE_NOTICES[kind] in frame else None
    if "product_id" not in frame:
        return None
    if kind in _COINBASE_OTHERS or (kind == "ticker" and "trade_id" not in frame):
        return NOT_A_TRADE
    if kind in _COINBASE_TRADES:
        return _tick(frame, "product_id", "price", "time", "trade_id")
    return None


def _tick(trade: Frame, *keys: str) -> dict[str, Any]:
    """What is missing is blank, and so refused. Left out, a time would be taken to be now."""
    values = ("" if trade.get(key) is None else trade[key] for key in keys)
    return dict(zip(("symbol", "price", "ts", "seq"), values, strict=True))
