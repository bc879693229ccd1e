import uuid

import pytest
from botocore.exceptions import ClientError

from ray_pipeline import s3
from ray_pipeline.cluster.environment import temporary_variables
from ray_pipeline.storage import Location
from tests.cluster import servers


@pytest.fixture(scope="session")
def s3_variables(program, tmp_path_factory):
    """A real S3 server with the bucket `vorba`. This process's environment points at it."""
    server = servers.s3_server(tmp_path_factory.mktemp("s3"), program("weed"))
    with server as variables, temporary_variables(variables):
        client = s3.connection("vorba").client
        servers.wait_until(lambda: client.create_bucket(Bucket="vorba"), "S3", [ClientError])
        servers.wait_until(
            lambda: client.put_object(Bucket="vorba", Key="ready", Body=bytes(100_000)),
            "S3's volumes",
            [ClientError],
        )
        yield variables


@pytest.fixture
def bucket(s3_variables):
    """An empty folder on S3."""
    return Location.of(f"s3://vorba/{uuid.uuid4().hex}")


@pytest.fixture(params=["disk", pytest.param("s3", marks=pytest.mark.cluster)])
def folder(request, tmp_path):
    """An empty folder, on each kind of storage."""
    if request.param == "s3":
        return request.getfixturevalue("bucket")
    return Location.of(tmp_path / "folder")
