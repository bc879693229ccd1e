"""What a corpus says of its inputs: never a credential, and on the hub no local path."""

import re
from collections.abc import Callable
from typing import Any, TypeVar, cast
from urllib.parse import unquote

T = TypeVar("T")

_URL = re.compile(
    r"""\b([a-zA-Z][a-zA-Z0-9+.-]{0,15}://)(?:[^\s/?#]*@)?([^\s?#]*)([?#][^\s"<>]*)?"""
)
_SECRET_NAME = re.compile("sig|token|secret|passw|pwd|auth|cred|key|hmac|policy|session|jwt", re.I)
_SECRET_SETTING = re.compile(r"(^|[_-])(token|secret|password|authorization|cookie)$", re.I)
# A short value such as ?v=ID says which recording it is. A long one may be a secret of any name.
_LONGEST_PLAIN_VALUE = 12
# The folders of a path in running text. They may hold spaces, but not the start of another path.
_LOCAL_FOLDERS = re.compile(
    r"""(?:(?<![^\s'"`(\[=,])/(?=\S)|\b(?:file|s3|gs)://)(?:(?:[^/\n|`"]*[^/\s|`":])?/)+"""
)


def without_secrets(value: T) -> T:
    """A copy of text or JSON-like data whose URLs have lost their passwords and signatures."""
    return cast(T, _rewritten(value, _text_without_secrets))


def without_local_paths(value: T) -> T:
    """As `without_secrets`, and each path on a disk or in a bucket is cut to its last name."""
    return cast(T, _rewritten(value, lambda s: _LOCAL_FOLDERS.sub("", _text_without_secrets(s))))


def last_name(recording: str) -> str:
    """A web address as it is; of a path on a disk or in a bucket, only the file's name."""
    is_web = recording.lower().startswith(("http://", "https://"))
    return recording if is_web else recording.rsplit("/", 1)[-1]


def _rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return rewrite(value)
    if isinstance(value, list | tuple):
        return type(value)(_rewritten(item, rewrite) for item in value)
    if isinstance(value, dict):
        return {
            rewrite(key): _rewritten(item, rewrite)
            if not (isinstance(item, str) and _SECRET_SETTING.search(key))
            else "(hidden)"
            for key, item in value.items()
        }
    return value


def _text_without_secrets(text: str) -> str:
    text = text.encode(errors="backslashreplace").decode()  # a file name may not be UTF-8
    return _URL.sub(_plain_url, text) if "://" in text else text


def _plain_url(url: re.Match[str]) -> str:
    scheme, place, rest = url.groups("")
    if scheme.lower() == "s3://":  # has no query: ? and # are part of the object's name
        return scheme + place + rest
    query = rest.partition("#")[0].removeprefix("?")
    parameters = [part.partition("=") for part in query.split("&") if part]
    if any(_SECRET_NAME.search(unquote(name)) for name, _, _ in parameters):
        parameters = []  # the others are the signature's date, scope and so on
    plain = ["".join(p) for p in parameters if len(p[2] if p[1] else p[0]) <= _LONGEST_PLAIN_VALUE]
    return scheme + place + ("?" + "&".join(plain) if plain else "")
