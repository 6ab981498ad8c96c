"""How commands reach a running service: as files, in a folder beside the state that only its owner can enter.

So the file system decides who may give them, on any platform, and no port or topic does.
"""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from streamest.core.errors import UserError
from streamest_adapters.drafts import drafted, write_text

_TAKING_SECONDS, _ANSWERING_SECONDS = 10, 120


class Mailbox:
    def __init__(self, state_file: Path | str) -> None:
        state = Path(state_file).resolve()
        self.folder = state.with_name(f".{state.name}.control")

    def open(self) -> None:
        """Afresh, so that no command is left from before a crash, and the folder is not someone else's."""
        self.close()
        self.folder.mkdir(mode=0o700)

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def take(self) -> Iterator[tuple[str, bytes]]:
        """Each request's name and text. Of its sender and us, whoever removes the file has it."""
        for request in sorted(self.folder.glob("*.request")):
            with suppress(FileNotFoundError):
                text = request.read_bytes()
                request.unlink()
                yield request.stem, text

    def answer(self, name: str, reply: dict[str, Any]) -> None:
        write_text(self.folder / f"{name}.reply", json.dumps(reply))

    def ask(self, text: str) -> Any:
        """The service's result. Raises UserError, with its error or the lack of an answer."""
        name = uuid4().hex
        request, reply = self.folder / f"{name}.request", self.folder / f"{name}.reply"
        try:
            next(self.folder.iterdir(), None)
        except PermissionError:
            raise UserError("only the user who runs the service can give it commands") from None
        except FileNotFoundError:
            raise UserError("the state is in use, and its service takes no commands yet; try again") from None
        with drafted(request) as draft:
            draft.write_text(text, "utf-8")
            draft.chmod(0o644)  # root may be asking a service of another user
        start = time.monotonic()
        while not reply.exists():
            if time.monotonic() - start > _TAKING_SECONDS:
                with suppress(FileNotFoundError):
                    request.unlink()
                    raise UserError("the service did not take the command, so nothing was done")
            if time.monotonic() - start > _ANSWERING_SECONDS or not self.folder.exists():
                raise UserError("the service did not answer; `streamest state list` shows how things stand")
            time.sleep(0.02)
        answer = json.loads(reply.read_bytes())
        reply.unlink()
        if "error" in answer:
            raise UserError(answer["error"])
        return answer["result"]
