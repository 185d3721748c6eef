"""Posts records to a running Tocsin."""

import json
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from http.client import HTTPException, InvalidURL
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from tocsin.errors import Misconfigured, Unavailable
from tocsin.producer.outlets import PayloadKind, Token

_TIMEOUT_SEC = 35


class ServiceOutlet:
    partitions = 1

    def __init__(
        self, address: str, kind: PayloadKind, token: Token, outcomes: Counter[str]
    ) -> None:
        self._url = f"{address.rstrip('/').removesuffix('/api/v1')}/api/v1/{kind.route}"
        self._content_type = kind.content_type
        self.most_per_record = kind.most_per_request
        self._token = token
        self._outcomes = outcomes

    def put(self, records: Mapping[int, bytes]) -> set[int]:
        token = self._token if isinstance(self._token, str) else self._token()
        try:
            request = Request(self._url, records[0], {"Content-Type": self._content_type})
            request.add_unredirected_header("Authorization", f"Bearer {token.strip()}")
            with urlopen(request, timeout=_TIMEOUT_SEC) as reply:
                report = json.load(reply)
            others = [*report["dropped"], *report["held"], *report["rejected"]]
        except HTTPError as error:
            with error:
                raise self._refusal(error) from None
        except (InvalidURL, ValueError, KeyError, TypeError):
            detail = f"{self._url} is not a Tocsin, or the token is not one."
            raise Misconfigured("bad_setting", detail, "to") from None
        except (OSError, HTTPException) as error:
            raise Unavailable("service_unavailable", f"{self._url} can't be reached.") from error
        self._outcomes.update(each["reason"] for each in others)
        return {0}

    def _refusal(self, error: HTTPError) -> Unavailable | Misconfigured:
        cause = error.reason
        with suppress(OSError, ValueError, KeyError, TypeError):
            cause = json.load(error)["detail"]
        failure = Unavailable if error.code in (408, 429) or error.code >= 500 else Misconfigured
        return failure("refused_by_service", f"{self._url} answered {error.code}: {cause}")
