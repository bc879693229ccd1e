"""Whether a label is in another language. Both readers write English when they hear it."""

import functools

from py3langid.langid import MODEL_FILE, LanguageIdentifier

# Of the likeliest language's probability. Short sentences and names stay well above it.
_LEAST_SHARE = 0.05


@functools.cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def is_other_language(text: str, language: str) -> bool:
    ranked = _identifier().rank(text)
    return bool(dict(ranked).get(language, 1.0) < _LEAST_SHARE * ranked[0][1])
