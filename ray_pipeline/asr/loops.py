"""Noticing that a model has fallen into repeating itself."""

import re

# A word six times running, a longer phrase four times, or a few letters over and over.
_LOOP = re.compile(r"( \w+)\1{5} |((?: \w+){2,12}?)\2{3} |([^\W\d]{1,6}?)\3{9}")


def has_loop(text: str) -> bool:
    words = re.findall(r"\w+", text.casefold())
    return bool(_LOOP.search(f" {' '.join(words)} "))
