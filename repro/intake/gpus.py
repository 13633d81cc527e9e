"""NVIDIA cards by name, and their compute capability."""

import re
from typing import NamedTuple


class Card(NamedTuple):
    name: str
    capability: tuple[int, int]


def _named(capability: tuple[int, int], names: str) -> dict[str, Card]:
    return {re.sub(r"\W", "", name).lower(): Card(name, capability) for name in names.split(",")}


_CARDS = {
    **_named((3, 5), "K20,K40"),
    **_named((3, 7), "K80"),
    **_named((5, 2), "M40,M60,Titan X"),
    **_named((6, 0), "P100"),
    **_named((6, 1), "P4,P40,Titan Xp,P4000,P5000,P6000"),
    **_named((7, 0), "V100,V100S,Titan V"),
    **_named((7, 2), "Xavier NX,AGX Xavier"),
    **_named((7, 5), "T4,Titan RTX,Quadro RTX"),
    **_named((8, 0), "A100,A800,A30"),
    **_named((8, 6), "A10,A10G,A16,A40,A2000,A4000,A4500,A5000,A6000"),
    **_named((8, 7), "Orin"),
    **_named((8, 9), "L4,L20,L40,L40S,6000 Ada,5000 Ada,4000 Ada"),
    **_named((9, 0), "H100,H200,H800,H20,GH200"),
    **_named((10, 0), "B100,B200,GB200"),
    **_named((12, 0), "RTX PRO 6000"),
}
_GEFORCE = {"9": (5, 2), "10": (6, 1), "16": (7, 5), "20": (7, 5), "30": (8, 6), "40": (8, 9), "50": (12, 0)}
_SPELLINGS = "|".join(sorted((card.name.replace(" ", "[ -]?") for card in _CARDS.values()), key=len, reverse=True))
_CARD = re.compile(
    rf"(?i)(?<![a-z\d.])(?:(?P<named>{_SPELLINGS})|"
    r"(?P<brand>(?:[gr]tx|geforce|nvidia)[ -]?)?(?P<series>9|10|16|20|30|40|50)(?P<model>[5-9]0)(?P<suffix> ?(?:ti|"
    r"super))?)"
    r"(?-i:s)?(?![a-z\d]|\.\d)"
)
_BEFORE_BARE_NUMBER = re.compile(r"(?i)\b(?:(?:on|with|and|or|to) (?:an?|my|our|the|one|two)|gpu:?|card:?|on) $")


def find_cards(text: str) -> list[Card]:
    cards = []
    for found in _CARD.finditer(text):
        if found["named"]:
            # In lower case, `t4` and `a10` are more often variables than cards.
            if not found["named"].islower() or len(found["named"]) > len("a10"):
                cards.append(_CARDS[re.sub(r"\W", "", found["named"]).lower()])
        elif (
            found["brand"]
            or found["suffix"]
            or _BEFORE_BARE_NUMBER.search(text[max(0, found.start() - 12) : found.start()])
        ):
            number = found["series"] + found["model"]
            brand = "GTX" if found["series"] in ("9", "10", "16") else "RTX"
            capability = (8, 6) if number == "2050" else _GEFORCE[found["series"]]
            cards.append(Card(f"{brand} {number} {(found['suffix'] or '').strip().title()}".strip(), capability))
    return cards
