"""What a store says about itself."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class StoreSettings:
    """The settings that a store keeps itself, and that every process follows."""

    retention: timedelta | None
    """How long ended holds and request keys are kept. None leaves that to each process."""
    journal: str
    """What the journal keeps: "off", "default", "forever", a count, or a time like "400d"."""


@dataclass(frozen=True)
class StoreStatus:
    """Why a store is suspended, gravest first: "moved", "rolled_back", "importing", "restored"."""

    reasons: tuple[str, ...]

    @property
    def suspended(self) -> bool:
        """Whether there is any reason."""
        return bool(self.reasons)
