"""A secret of this user's. What we later unpickle or run is signed with it, or named by it.

So a results folder from someone else runs no code.
"""

import hmac
import os
import secrets
from contextlib import suppress
from pathlib import Path

# Jobs inherit the secret through it, since a cluster's nodes may not see the home folder.
VARIABLE = "AFP_SECRET"


def signature(*parts: bytes) -> str:
    signer = hmac.new(secret().encode(), digestmod="sha256")
    for part in parts:
        signer.update(part)
    return signer.hexdigest()


def secret() -> str:
    """The user's secret. If there is no home folder to keep it in, it lasts for one command."""
    if VARIABLE not in os.environ:
        os.environ[VARIABLE] = _stored() or secrets.token_hex(32)
    return os.environ[VARIABLE]


def _stored() -> str | None:
    with suppress(OSError, RuntimeError):
        state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser()
        file = state / "adaptive-features/secret"
        if not file.exists():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = file.with_name(secrets.token_hex(8))
            draft.touch(0o600)
            draft.write_text(secrets.token_hex(32))
            with suppress(FileExistsError):  # another command was first
                os.link(draft, file)
            draft.unlink()
        return file.read_text()
    return None
