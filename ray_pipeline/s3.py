"""One connection to S3 per process and bucket, set up from the usual AWS variables and files.

Arrow reads and lists. boto3 writes, because Arrow can neither abandon an upload nor make a
conditional one.
"""

import contextlib
import functools
import os
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from pyarrow import fs

ATTEMPTS = 5
CONNECT_TIMEOUT_S = 10
READ_TIMEOUT_S = 60
_CREDENTIALS_REMEDY = (
    "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_EC2_METADATA_DISABLED=false to use "
    "the machine's instance role"
)
_connecting = threading.Lock()


@dataclass(frozen=True)
class Connection:
    client: Any  # boto3's
    filesystem: fs.S3FileSystem


class ConditionFailedError(OSError):
    """The object was not in the state that a conditional write asked for."""


def connection(bucket: str) -> Connection:
    # Both libraries would otherwise ask the cloud's metadata address for a region and a role.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    settings = tuple(sorted((key, os.environ[key]) for key in os.environ if key.startswith("AWS_")))
    with _connecting:
        return _connect(bucket, os.getpid(), settings)


@functools.cache
def _connect(bucket: str, _pid: int, _settings: tuple[tuple[str, str], ...]) -> Connection:
    """The unused arguments renew the connection after a fork or a change of settings."""
    import boto3
    import botocore.config

    with plain_errors(f"s3://{bucket}"):
        session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
        anonymous = session.get_credentials() is None
        config = botocore.config.Config(
            signature_version=botocore.UNSIGNED if anonymous else None,
            retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
            connect_timeout=CONNECT_TIMEOUT_S,
            read_timeout=READ_TIMEOUT_S,
            max_pool_connections=32,
            # Many S3-compatible servers reject the checksum trailers that boto3 adds by default.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        try:
            client = session.client("s3", config=config)
        except ValueError:  # its message repeats the URL, which may hold a password
            raise OSError("AWS_ENDPOINT_URL must look like https://host:port") from None
    endpoint = urlsplit(client.meta.endpoint_url)
    if endpoint.username:
        raise OSError(f"AWS_ENDPOINT_URL must not hold credentials: {_CREDENTIALS_REMEDY}")
    is_aws = (endpoint.hostname or "").startswith("s3.") and endpoint.netloc.endswith(
        ".amazonaws.com"
    )
    filesystem = fs.S3FileSystem(
        anonymous=anonymous,
        region=session.region_name or (fs.resolve_s3_region(bucket) if is_aws else "us-east-1"),
        scheme=endpoint.scheme,
        endpoint_override=None if is_aws else endpoint.netloc + endpoint.path.rstrip("/"),
        connect_timeout=CONNECT_TIMEOUT_S,
        request_timeout=READ_TIMEOUT_S,
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=ATTEMPTS),
        allow_delayed_open=True,
        tls_ca_file_path=os.environ.get("AWS_CA_BUNDLE") or None,
    )
    return Connection(client, filesystem)


@contextlib.contextmanager
def plain_errors(uri: str) -> Iterator[None]:
    """Give both libraries' errors a remedy. The server's own words, which may quote a key, go."""
    from botocore import exceptions

    try:
        yield
    except exceptions.ClientError as error:
        code = error.response.get("Error", {}).get("Code", "unknown error")
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        if status == 412 or code == "ConditionalRequestConflict":
            raise ConditionFailedError(f"{uri}: changed by another writer") from None
        if code == "NoSuchBucket":
            raise OSError(f"{uri}: the bucket does not exist; create it first") from None
        if status == 404:
            raise FileNotFoundError(f"{uri}: no such object") from None
        if status in (401, 403):
            raise PermissionError(f"{uri}: access denied ({code}); {_CREDENTIALS_REMEDY}") from None
        raise OSError(f"{uri}: S3 answered {status} ({code})") from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        cause = type(error).__name__
        raise ConnectionError(f"{uri}: no answer ({cause}); check AWS_ENDPOINT_URL") from None
    except exceptions.BotoCoreError as error:
        raise OSError(f"{uri}: {error}") from None
    except OSError as error:  # Arrow's, which names the kind of error only in its text
        kind = re.search(r"AWS Error (\w+)", str(error))
        if kind and kind[1] == "NETWORK_CONNECTION":
            raise ConnectionError(f"{uri}: no answer; check AWS_ENDPOINT_URL") from None
        if kind and re.search("ACCESS|SIGNATURE|TOKEN", kind[1]):
            raise PermissionError(f"{uri}: access denied; {_CREDENTIALS_REMEDY}") from None
        raise
