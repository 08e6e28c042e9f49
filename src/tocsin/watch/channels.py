"""Ways to deliver a message. Each returns once the other end has taken it, or raises."""

import base64
import json
import os
import smtplib
import ssl
from collections.abc import Callable
from datetime import UTC, datetime
from email.message import EmailMessage
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import httpx
from standardwebhooks import Webhook

from tocsin.errors import InputError
from tocsin.site.settings import Watch
from tocsin.watch.cap import title_of
from tocsin.watch.guard import is_loopback
from tocsin.watch.notices import printable

TIMEOUT_S = 15.0
Channel = Callable[[dict[str, Any]], None]


def channels_of(settings: Watch) -> dict[str, Channel]:
    """A webhook is named by its place in the list: its address may be secret, or be mended."""
    channels: dict[str, Channel] = {}
    if settings.webhooks:
        signer, tls = _signer(), ssl.create_default_context()
        for number, url in enumerate(settings.webhooks, 1):
            channels[f"webhook {number}"] = partial(_post, url, signer, tls)
    given = [settings.smtp_url, settings.email_from, settings.email_to]
    if any(given) and not all(given):
        raise InputError("E-mail needs smtp_url, email_from and email_to under [watch].")
    for address in settings.email_to:
        channels[f"e-mail to {address}"] = partial(_mail, settings, address)
    return channels


def _signer() -> Webhook:
    try:
        text = os.environ.get("TOCSIN_WEBHOOK_SECRET", "").removeprefix("whsec_")
        secret = base64.b64decode(text, validate=True)
    except ValueError:
        secret = b""
    if len(secret) < 24:
        raise InputError(
            "Webhooks are signed: set TOCSIN_WEBHOOK_SECRET to 24 or more random bytes in base64, "
            "as from `openssl rand -base64 32`."
        )
    return Webhook(secret)


def _post(url: str, signer: Webhook, tls: ssl.SSLContext, message: dict[str, Any]) -> None:
    """By Standard Webhooks 1.0. Redirects are not followed, and the reply's body is not read."""
    now = datetime.now(UTC)
    kind = f"{message['kind']}.{message['change']}"
    body = json.dumps({"type": kind, "timestamp": message["sent"], "data": message})
    headers = {
        "content-type": "application/json",
        "webhook-id": message["id"],
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(message["id"], now, body),
    }
    options: dict[str, Any] = {"timeout": TIMEOUT_S, "verify": tls}
    options["trust_env"] = not is_loopback(str(urlsplit(url).hostname))  # for a proxy
    with httpx.stream("POST", url, content=body, headers=headers, **options) as reply:
        if not reply.is_success:
            raise ConnectionError(f"it answered {reply.status_code}")


def _mail(settings: Watch, address: str, message: dict[str, Any]) -> None:
    """Beyond this machine, only over TLS."""
    mail, domain = EmailMessage(), str(settings.email_from).partition("@")[2]
    mail["From"], mail["To"] = settings.email_from, address
    # A header would decode "=?...?=" in a site's name, line breaks and all.
    mail["Subject"] = printable(f"[{message['site']}] {title_of(message)}").replace("=?", "= ?")
    mail["Date"] = datetime.fromisoformat(message["sent"])
    mail["Message-ID"] = f"<{message['id']}@{domain}>"
    mail["Auto-Submitted"] = "auto-generated"
    if message["change"] != "opened":
        mail["In-Reply-To"] = mail["References"] = (
            f"<{message['id'].rpartition('_')[0]}_1@{domain}>"
        )
    instruction = message["instruction"] if message["change"] in ("opened", "updated") else None
    parts = [title_of(message), message["description"], instruction, f"Alert {message['alert']}"]
    mail.set_content("\n\n".join(filter(None, parts)), cte="quoted-printable")
    mail.add_attachment(message["cap"].encode(), "application", "cap+xml", filename="alert.xml")

    url, tls = urlsplit(str(settings.smtp_url)), ssl.create_default_context()
    host, server = str(url.hostname), smtplib.SMTP
    if url.scheme == "smtps":
        server = partial(smtplib.SMTP_SSL, context=tls)  # type: ignore[assignment]
    port = url.port or {"smtp": 587, "smtps": 465}[url.scheme]
    with server(host, port, local_hostname=domain, timeout=TIMEOUT_S) as connection:
        if url.scheme == "smtp" and not is_loopback(host):
            connection.starttls(context=tls)
        if user := os.environ.get("TOCSIN_SMTP_USERNAME"):
            connection.login(user, os.environ.get("TOCSIN_SMTP_PASSWORD", ""))
        connection.send_message(mail)
