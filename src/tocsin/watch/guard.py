"""Who may ask for what, and how often."""

import base64
import hmac
import ipaddress
import os
import time
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from tocsin.errors import InputError

# Each token, and its rights. A sensor's cannot read, nor lower a warning.
TOKENS = {
    "TOCSIN_WRITE_TOKEN": {"write"},
    "TOCSIN_READ_TOKEN": {"read"},
    "TOCSIN_OPERATOR_TOKEN": {"read", "operate"},
}
SHORTEST_TOKEN, MAX_CLIENTS = 16, 10_000


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    """With no token set, all on this machine may do anything. With any set, all need one."""

    def __init__(self, host: str, requests_per_s: float) -> None:
        given = {name: token for name in TOKENS if (token := os.environ.get(name))}
        self._tokens = {token.encode(): TOKENS[name] for name, token in given.items()}
        self._rate, self._buckets = requests_per_s, dict[str, tuple[float, float]]()
        if not given and not is_loopback(host):
            raise InputError(f"To listen on {host}, set one or more of {', '.join(TOKENS)}.")
        if len(self._tokens) < len(given) or any(len(t) < SHORTEST_TOKEN for t in self._tokens):
            raise InputError(
                f"Tokens must differ and have {SHORTEST_TOKEN} characters or more, as from "
                "`openssl rand -hex 16`."
            )

    def admit(self, request: Request, right: str | None) -> None:
        """Raises the refusal, if there is one."""
        headers = request.headers
        host, origin = headers.get("host", ""), headers.get("origin")
        # Another page may point a name of its own at this machine.
        if not self._tokens and not is_loopback(_hostname(host)):
            raise HTTPException(403, "Without tokens, use the address localhost or 127.0.0.1.")
        by_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not by_link
        if foreign or origin not in (None, f"http://{host}", f"https://{host}"):
            raise HTTPException(403, "Other web pages may not use this service.")
        rights = self._rights(headers.get("authorization", ""))
        self._count(f"{request.client and request.client.host} {sorted(rights)}")
        if right and not rights:
            challenge = {"WWW-Authenticate": 'Basic realm="Tocsin", charset="UTF-8"'}
            raise HTTPException(401, "Give a token, as a bearer token or a password.", challenge)
        if right and right not in rights:
            raise HTTPException(403, f"This token has no right to {right}.")

    def _rights(self, authorization: str) -> set[str]:
        if not self._tokens:
            return {"read", "write", "operate"}
        scheme, _, text = authorization.partition(" ")
        offered = text.strip().encode("latin-1")
        if scheme.lower() == "basic":
            try:
                offered = base64.b64decode(offered).partition(b":")[2]
            except ValueError:
                return set()
        matches = [
            own for token, own in self._tokens.items() if hmac.compare_digest(token, offered)
        ]
        return matches[0] if matches else set()

    def _count(self, client: str) -> None:
        """A token bucket that holds two seconds' worth."""
        now, full = time.monotonic(), 2 * self._rate
        left, then = self._buckets.pop(client, (full, now))
        left = min(left + (now - then) * self._rate, full)
        self._buckets[client] = left - (left >= 1), now
        if len(self._buckets) > MAX_CLIENTS:
            del self._buckets[next(iter(self._buckets))]
        if left < 1:
            raise HTTPException(
                429, "Too many requests. Send larger batches.", {"Retry-After": "1"}
            )


def _hostname(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
