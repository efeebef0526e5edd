from __future__ import annotations

import os
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from . import _native
from ._arguments import flag, whole
from ._times import moment

Format = Literal["int", "sid", "short", "base32"]


@dataclass(frozen=True)
class Decoded:
    """An id and its fields."""

    id: int
    time: datetime
    worker: int
    sequence: int

    # These two are not fields of the dataclass, so `astuple` and `==` see only the four above.
    @property
    def fields(self) -> dict[str, int]:
        """The parts of the worker id by name, if the layout's text splits it."""
        return dict(vars(self).get("_fields", ()))

    @property
    def warnings(self) -> dict[str, str]:
        """Why this may not be the id that was meant: a message for each code."""
        return dict(vars(self).get("_warnings", ()))


def next_text(format: Format = "int") -> str:
    """The next id as text, with no set-up."""
    return _native.next_text(format)


def encode(
    id: int, format: Format, *, layout: str | None = None, utc_offset: str | None = None
) -> str:
    """An id as text. What is left out comes from its TALLYMARK_* variable, or is the default."""
    return _native.encode(whole(id), format, layout, utc_offset)


def decode(
    id: int | str,
    *,
    format: Format | None = None,
    layout: str | None = None,
    utc_offset: str | None = None,
) -> Decoded:
    """Reads an id in any form, or from a link or a mention. Show its `warnings` to whoever gave it.

    With no `format`, the length and letters of a text tell its form.
    """
    if not isinstance(id, str):
        id, format = str(whole(id)), "int"
    read = _native.decode(id, format, layout, utc_offset)
    number, time_ms, worker, sequence, fields, warnings = read
    decoded = Decoded(number, moment(time_ms), worker, sequence)
    vars(decoded).update(_fields=fields, _warnings=warnings)
    return decoded


class Generator:
    """Makes ids that rise strictly. Threads can share it, and a forked child acquires anew.

    A setting that is left out comes from its TALLYMARK_* variable, or is the default.
    `clock_policy` is "lead", "never-lead", or with a tolerance "never-lead:30s".
    """

    def __init__(
        self,
        *,
        layout: str | None = None,
        worker: int | None = None,
        lanes: int | None = None,
        worker_dir: str | os.PathLike[str] | None = None,
        claim_dir: str | os.PathLike[str] | None = None,
        server: str | None = None,
        lease: str | None = None,
        token: str | None = None,
        take_over: bool | None = None,
        require_scope: Literal["host", "subnet", "global"] | None = None,
        utc_offset: str | None = None,
        clock_policy: str | None = None,
        spread: int | None = None,
    ) -> None:
        settings = {
            "layout": layout,
            "worker": None if worker is None else str(whole(worker)),
            "lanes": None if lanes is None else str(whole(lanes)),
            "worker_dir": None if worker_dir is None else os.fspath(worker_dir),
            "claim_dir": None if claim_dir is None else os.fspath(claim_dir),
            "server": server,
            "lease": lease,
            "token": token,
            "take_over": None if take_over is None else str(flag(take_over)),
            "require_scope": require_scope,
            "utc_offset": utc_offset,
            "clock_policy": clock_policy,
            "spread": None if spread is None else str(whole(spread)),
        }
        self._native = _native.Generator(
            [(name, it) for name, it in settings.items() if it is not None]
        )
        self._layout, self._utc_offset = layout, utc_offset

    def next_id(self) -> int:
        """The next id."""
        return self._native.next_id()

    def next_text(self, format: Format = "int") -> str:
        """The next id, as text."""
        return self._native.next_text(format)

    def next_batch(self, most: int) -> range:
        """From 1 to `most` consecutive ids."""
        return range(*self._native.next_batch(whole(most)))

    def decode(self, id: int | str, *, format: Format | None = None) -> Decoded:
        """Reads an id of this generator's layout."""
        layout = self._layout or self.layout
        return decode(id, format=format, layout=layout, utc_offset=self._utc_offset)

    @property
    def layout(self) -> str:
        """Its layout, which with a lease is the pool's."""
        return self._native.layout()

    @property
    def scope(self) -> Literal["host", "subnet", "global"] | None:
        """How far its worker ids are unique; None while it holds none."""
        return self._native.scope()

    def release(self) -> None:
        """Hands back its worker ids, as leaving a `with` block does. A later call acquires anew."""
        self._native.release()

    def __enter__(self) -> Generator:  # noqa: PYI034
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()
