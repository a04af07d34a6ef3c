"""The names of the detectors, their switches and their fusions. Reading them needs no torch."""

from __future__ import annotations

from dataclasses import dataclass, replace

from napari_anthesis.errors import AnthesisError, nearest

KINDS = ("fast", "accurate", "tundra", "fasterrcnn", "ssd")
LATE, LEARNED = "late", "learned"
DECIDING = ("concat", "embed-concat", "multiply", "add")
"""The phenology paper's fusions, in which the date also decides whether a flower is there."""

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
_FUSIONS = {
    "fast": (LEARNED, LATE),
    "accurate": (LEARNED, LATE),
    "tundra": (LATE, *DECIDING),
    "fasterrcnn": (LATE, *DECIDING),
    "ssd": (LATE,),
}
"""The first of each is the default where there are curves."""


def plain_name(name: str) -> str:
    """Return a name apart from its case, spaces and underscores."""
    return name.lower().replace("_", "-").strip()


@dataclass(frozen=True)
class Architecture:
    """A kind of detector with its switches and fusion, written as in ``tundra+relu+add``."""

    kind: str
    switches: tuple[str, ...] = ()
    fusion: str | None = None

    @classmethod
    def parse(cls, name: str) -> Architecture:
        """Read a name, whatever its case and the order of its switches."""
        kind, *given = map(plain_name, name.split("+"))
        if kind not in KINDS:
            raise AnthesisError(
                f"There is no architecture '{kind}'{nearest(kind, KINDS)}. Choose one of "
                f"{', '.join(KINDS)}."
            )
        known = _SWITCHES.get(kind, ())
        if wrong := [switch for switch in given if switch not in (*known, *_FUSIONS[kind])]:
            raise AnthesisError(
                f"{kind} has no switch '{wrong[0]}'. Choose from "
                f"{', '.join((*known, *_FUSIONS[kind]))}."
            )
        if "stock-backbone" in given and {"no-context", "relu"} & set(given):
            raise AnthesisError(
                "The stock backbone has ReLU and no context path already. Leave those switches out."
            )
        fusions = [fusion for fusion in _FUSIONS[kind] if fusion in given]
        if len(fusions) > 1:
            raise AnthesisError(f"{name} has two fusions. Choose one.")
        return cls(kind, tuple(switch for switch in known if switch in given), *fusions)

    @property
    def image_only(self) -> Architecture:
        """The same without a fusion."""
        return replace(self, fusion=None)

    def fusing(self, name: str | None) -> Architecture:
        """Return it with a fusion, or with ``none``; by default its own or its kind's first."""
        choices = _FUSIONS[self.kind]
        fusion = plain_name(name or self.fusion or choices[0])
        if fusion not in (*choices, "none") or self.fusion not in (None, fusion):
            raise AnthesisError(
                f"{self} cannot have the fusion '{name}'. Choose one of {', '.join(choices)} or "
                "none."
            )
        return replace(self, fusion=None if fusion == "none" else fusion)

    def __str__(self) -> str:
        return "+".join(filter(None, (self.kind, *self.switches, self.fusion)))
