"""Answers in words that have an order, such as Disagree, Neutral, Agree."""

import re
from collections.abc import Sequence

_SCALES = [
    "never, almost never, very rarely, rarely, seldom, occasionally, sometimes, often, frequently, usually,"
    " very often, most of the time, almost always, always",
    "never, yearly, quarterly, monthly, fortnightly, weekly, daily",
    "terrible, awful, very bad, very poor, bad, poor, below average, fair, ok, okay, neutral, average,"
    " above average, good, very good, great, excellent, outstanding",
    "none, very low, low, mild, med, mid, middle, medium, moderate, normal, average, high, severe, very high, critical",
    "xs, s, small, m, med, medium, l, large, big, xl, extra large, xxl",
    "none, not at all, very little, a little, slightly, some, somewhat, moderately, quite a bit, very, a lot,"
    " very much, a great deal, extremely",
    "much worse, worse, same, about the same, better, much better",
]
_STRENGTHS = {"slightly": 1, "a little": 1, "somewhat": 2, "tend to": 2, "fairly": 2, "moderately": 2, "rather": 2}
_STRENGTHS |= {"mostly": 3, "quite": 3, "": 4, "very": 5, "strongly": 5, "highly": 5, "at all": 6}
_STRENGTHS |= {"extremely": 6, "completely": 6, "totally": 6}
_STRENGTH = "|".join(filter(None, _STRENGTHS))
_GRADED = re.compile(rf"(not )?(?:({_STRENGTH}) )?(dis|un)?([a-z]+)(?: ({_STRENGTH}))?").fullmatch
_is_middle = re.compile(r"neutral|undecided|neither\b.*|unsure|not sure").fullmatch
_is_no_answer = re.compile(r"don'?t know|do not know|no (answer|opinion)|prefer not to.*|refused|unknown|dk").fullmatch
_is_band = re.compile(r"(?P<side>[<>≤≥]?) ?\$?(?P<number>\d+)k?(?: ?(?:-|–|to) ?\$?\d+k?|\+)?(?: [a-z]+)?").fullmatch
_is_numbered = re.compile(r"(?P<side>)(?P<number>\d+) ?[-=:(].*").fullmatch
_SIDES = {"<": -0.4, "≤": -0.4, "": 0.0, ">": 0.4, "≥": 0.4}
_LEAST_LEVELS = 3


def _plain(level: str) -> str:
    return " ".join(level.lower().replace("_", " ").replace("’", "'").split())


def is_no_answer(level: str) -> bool:
    return bool(_is_no_answer(_plain(level)))


def rating_order(levels: Sequence[str]) -> list[str]:
    """The levels from the lowest up, without those that are no answer. Empty if they are not of one known scale."""
    answers = {_plain(level): level for level in levels if not is_no_answer(level)}
    if len(answers) < _LEAST_LEVELS:
        return []
    for ranks in (_numbered(answers), _graded(answers), *(_listed(answers, scale) for scale in _SCALES)):
        if len(set(ranks.values())) == len(answers):
            return [answers[answer] for answer in sorted(ranks, key=lambda answer: ranks[answer])]
    return []


def _listed(answers: dict[str, str], scale: str) -> dict[str, float]:
    return {word: rank for rank, word in enumerate(scale.split(", ")) if word in answers}


def _numbered(answers: dict[str, str]) -> dict[str, float]:
    """As in 1 - Poor, 2, 3, 4, 5 - Superb, where only the ends have words, or in bands such as 18-24 and 65+."""
    ranks = {}
    for answer in answers:
        if found := _is_band(answer.replace(",", "")) or _is_numbered(answer):
            ranks[answer] = int(found["number"]) + _SIDES[found["side"]]
    return ranks


def _graded(answers: dict[str, str]) -> dict[str, float]:
    """Degrees of one word and of its opposite: very unlikely, not very likely, somewhat likely."""
    ranks, stems = {answer: 0.0 for answer in answers if _is_middle(answer)}, set()
    for answer in answers.keys() - ranks.keys():
        if parts := _GRADED(answer):
            negated, before, opposite, stem, after = parts.groups("")
            strength = 1 if negated and before == "very" else _STRENGTHS[before or after]
            ranks[answer] = -strength if negated or opposite else strength
            stems.add(stem)
    return ranks if len(stems) == 1 else {}
