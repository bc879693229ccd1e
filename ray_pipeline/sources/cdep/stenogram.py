"""The speeches of a stenogram page.

A speech lies between the comments `START=block,from,to` and `END`. Its speaker is in bold and
editorial notes are in italics. The tags overlap and are often left open, so the page is read as
a stream of tokens, as a browser styles it, and not as a tree.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser

from ray_pipeline.records import Seconds, Speech

_BOLD, _PLAIN = "\x02", "\x03"  # stand for <b> and </b> in the collected text
_START = re.compile(r"\s*START\s*=\s*\d*\s*(?:,\s*(\d*)\s*(?:,\s*(\d*))?)?")
_COMMA_BELOW = str.maketrans("şţŞŢ", "șțȘȚ", _BOLD + _PLAIN)
_TITLE = re.compile(r"(?:Domnul|Doamna|Domnișoara|Dl\.?|Dna\.?)\s+")
_NOBODY = r"(?:Voci|Voce|O voce|Mai multe voci|Din sală|Din loj[aă])\b"
_HEADING = re.compile(
    rf"{_BOLD}(?P<name>[^{_BOLD}{_PLAIN}:\n]{{3,90}})"
    rf"(?::\s*{_PLAIN}|{_PLAIN}[ ]*(?:\([^()\n]*\)[ ]*)?(?:(?P<colon>:)|(?P<bare>$)))"
    rf"|^[ ]*(?P<nobody>{_NOBODY}[^:.\n]{{0,40}}):",
    re.MULTILINE,
)
_NOTE_LEFTOVER = re.compile(
    r"\((?:[\s.,;]*|(?:Aplauze|Rumoare|Vociferări|Râsete|Discuții|Proteste)\b[^()]*)\)"
)


@dataclass
class _Stretch:
    """A block of speech, or the page between two blocks."""

    is_block: bool = False
    start: Seconds | None = None
    end: Seconds | None = None
    parts: list[str] = field(default_factory=list)


def read_speeches(pages: Iterable[str]) -> list[Speech]:
    """The speeches of a sitting's pages, given in order: one may go on from the page before."""
    speeches = []
    speaker = None
    for page in pages:
        collector = _Collector()
        collector.feed(page)
        collector.close()
        for stretch in collector.stretches:
            for heading, text in _split_at_headings(stretch):
                if heading is not None:
                    speaker = None if re.match(_NOBODY, heading) else _TITLE.sub("", heading, 1)
                if stretch.is_block and (spoken := _tidy(text)):
                    speeches.append(Speech(speaker, spoken, stretch.start, stretch.end))
    return speeches


def modern_spelling(text: str) -> str:
    """ISO-8859-2 has only the cedilla letters, which stand for those with a comma below."""
    return text.translate(_COMMA_BELOW)


def _split_at_headings(stretch: _Stretch) -> Iterator[tuple[str | None, str]]:
    text = re.sub(rf"{_PLAIN}([ ]*){_BOLD}", r"\1", "".join(stretch.parts))
    heading, position = None, 0
    for match in _HEADING.finditer(text):
        name = " ".join((match["name"] or match["nobody"]).split())
        if _names_a_speaker(name, match, stretch.is_block):
            yield heading, text[position : match.start()]
            heading, position = name, match.end()
    yield heading, text[position:]


def _names_a_speaker(name: str, match: re.Match[str], in_block: bool) -> bool:
    """Bold text is also used for agenda items, articles of law and the page's own menus."""
    if re.search(r"\d", name):
        return False
    has_colon = match["bare"] is None
    if re.match(_NOBODY, name):
        return True
    if _TITLE.match(name):
        return has_colon or all(word[0].isupper() for word in name.split())
    starts_line = not match.string[: match.start()].rpartition("\n")[2].strip()
    return in_block and has_colon and starts_line and name[:1].isupper() and " " in name


def _tidy(text: str) -> str:
    text = _NOTE_LEFTOVER.sub(" ", modern_spelling(text))
    lines = (
        re.sub(r" ([,.;:?!])(?= |$)", r"\1", " ".join(line.split())) for line in text.split("\n")
    )
    return "\n".join(line for line in lines if any(letter.isalnum() for letter in line))


class _Collector(HTMLParser):
    """Gathers the upright text, with paragraphs as lines and bold text marked."""

    def __init__(self) -> None:
        super().__init__()
        self.stretches = [_Stretch()]
        self.bold = self.italic = self.hidden = False

    def handle_comment(self, data: str) -> None:
        if match := _START.match(data):
            start, end = (int(ms) / 1000 if ms else None for ms in match.groups())
            self.stretches.append(_Stretch(True, start, end))
        elif data.strip() == "END":
            self.stretches.append(_Stretch())
        else:
            return
        self.bold = self.italic = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._style(tag, True)

    def handle_endtag(self, tag: str) -> None:
        self._style(tag, False)

    def handle_data(self, data: str) -> None:
        if not (self.italic or self.hidden):
            text = re.sub(r"\s+", " ", modern_spelling(data))
            self.stretches[-1].parts.append(f"{_BOLD}{text}{_PLAIN}" if self.bold else text)

    def _style(self, tag: str, on: bool) -> None:
        if tag in ("b", "strong"):
            self.bold = on
        elif tag in ("i", "em"):
            self.italic = on
        elif tag in ("script", "style"):
            self.hidden = on
        elif tag in ("p", "br", "div", "li", "tr", "td"):
            self.stretches[-1].parts.append("\n")
            if tag == "td":  # styles left open end with their cell
                self.bold = self.italic = False
