"""Text that a model made up."""

import re

# What Whisper learnt from video subtitles, as normalised text. Plain thanks are real speech.
_SUBTITLE_HABITS = re.compile(
    "|".join(
        [
            r"pentru (vizionare|vizionarea|urmărire)\b(?! penală)",  # but not "for prosecution"
            r"că a[țt]i vizionat",
            r"\babona[țt]i[- ]vă|\bvă abona[țt]i|\babonează-te|\bte abonezi",
            r"\b(da[țt]i|dai|lăsa[țt]i|la[șs]i) (un )?like",
            r"următoarea (mea )?re[țt]etă|re[țt]eta (următoare|viitoare)",
            r"(următorul|viitorul) (meu )?(video|videoclip|vlog)",
            r"subtitr(are|area|ări|at) (realizată|făcută|de)\b",
            r"\bamara org\b",
            r"thanks? (you )?(so much )?for watching",
            r"(please|like and|forget to) subscribe|subscribe to (my|our|the) channel",
            r"subtitles by|see you in the next video",
        ]
    )
)


def is_subtitle_habit(normalized: str) -> bool:
    return bool(_SUBTITLE_HABITS.search(normalized))
