"""The names of the detectors and of their switches. Reading them needs no torch."""

from __future__ import annotations

from dataclasses import dataclass

from napari_anthesis.errors import AnthesisError, nearest

KINDS = ("fast", "accurate", "tundra", "fasterrcnn", "ssd")

_SWITCHES = {
    "tundra": (
        "no-context",
        "relu",
        "stock-anchors",
        "stock-backbone",
        "scaled-init",
        "alternating",
    )
}


@dataclass(frozen=True)
class Architecture:
    """A kind of detector with its switches, written as in ``tundra+no-context+relu``."""

    kind: str
    switches: tuple[str, ...] = ()

    @classmethod
    def parse(cls, name: str) -> Architecture:
        """Read a name, whatever its case and the order of its switches."""
        kind, *given = (part.strip() for part in name.lower().replace("_", "-").split("+"))
        if kind not in KINDS:
            raise AnthesisError(
                f"There is no architecture '{kind}'{nearest(kind, KINDS)}. Choose one of "
                f"{', '.join(KINDS)}."
            )
        known = _SWITCHES.get(kind, ())
        if wrong := [switch for switch in given if switch not in known]:
            mend = f"Choose from {', '.join(known)}." if known else "Leave it out."
            raise AnthesisError(f"{kind} has no switch '{wrong[0]}'. {mend}")
        if "stock-backbone" in given and {"no-context", "relu"} & set(given):
            raise AnthesisError(
                "The stock backbone has ReLU and no context path already. Leave those switches out."
            )
        return cls(kind, tuple(switch for switch in known if switch in given))

    def __str__(self) -> str:
        return "+".join((self.kind, *self.switches))
