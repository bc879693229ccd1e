import errno
import os
import pickle
import random
import resource
import socket

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ray_pipeline import s3
from ray_pipeline.errors import UsageError
from ray_pipeline.storage import Location

NAMES = ["a b.txt", "ședință #1.txt", "100%25.txt", "what?.txt", "a+b=c&d.gz", "deep/er/'q'.txt"]


def test_any_name_is_written_listed_read_and_deleted(folder):
    for name in NAMES:
        (folder / name).write(name.encode())
    assert folder.files() == [folder / name for name in sorted(NAMES)]
    assert [(folder / name).read().decode() for name in NAMES] == NAMES
    (folder / "deep").delete()
    (folder / NAMES[0]).delete()
    assert folder.files() == [folder / name for name in sorted(NAMES[1:-1])]
    folder.delete()
    folder.delete()
    assert folder.files() == []


def test_a_missing_file_is_a_file_not_found_error(folder):
    assert not (folder / "nothing").exists()
    with pytest.raises(FileNotFoundError):
        (folder / "nothing").read()


def test_an_empty_file_is_a_file(folder):
    (folder / "empty").write(b"")
    assert [file.read() for file in folder.files()] == [b""]


def test_an_interrupted_write_leaves_the_old_content(folder):
    def interrupted():
        with (folder / "file").create() as file:
            file.write(bytes(20 << 20))
            assert folder.files() == [folder / "file"]
            raise KeyboardInterrupt

    (folder / "file").write(b"old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [file.read() for file in folder.files()] == [b"old"]


def test_a_writer_may_close_its_file(folder):
    table = pa.table({"number": range(1000)})
    with (folder / "t.parquet").create() as file:
        pq.write_table(table, file)
        file.close()
    assert pq.read_table((folder / "t.parquet").open()) == table


def test_a_large_file_is_copied_there_and_back(folder, tmp_path):
    content = random.Random(0).randbytes(20 << 20)
    (tmp_path / "in").write_bytes(content)
    Location.of(tmp_path / "in").copy_to(folder / "one")
    (folder / "one").copy_to(folder / "two")
    (folder / "two").copy_to(Location.of(tmp_path / "out"))
    assert (tmp_path / "out").read_bytes() == content


def test_a_write_that_does_not_fit_names_the_file_and_leaves_nothing(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"shard\.parquet") as failure:
            Location.of(tmp_path / "shard.parquet").write(bytes(2 << 20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.value.errno == errno.EFBIG
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("name", ["x" * 255, os.fsdecode(b"\xbaedin\xfe\xe3")])
def test_any_name_that_the_disk_allows_works(tmp_path, name):
    file = Location.of(tmp_path / name)
    file.write(b"content")
    assert file.exists()
    assert [found.read() for found in Location.of(tmp_path).files()] == [b"content"]
    file.delete()
    assert not os.listdir(tmp_path)


def test_uris_are_normalised():
    assert Location.of("S3://bucket/folder/") == Location("s3://bucket/folder")
    assert Location.of("file:///tmp/a%20b") == Location("/tmp/a b")
    assert Location.of("/") / "tmp" == Location("/tmp")


@pytest.mark.parametrize("uri", ["s3://key:hunter2@bucket/x", "s3://key:hunter2/x@bucket", "s3://"])
def test_credentials_in_a_uri_are_refused_and_not_repeated(uri):
    with pytest.raises(UsageError, match="AWS_ACCESS_KEY_ID") as refusal:
        Location.of(uri)
    assert "hunter2" not in str(refusal.value)


def test_other_storage_is_refused():
    with pytest.raises(UsageError, match="a folder or s3://"):
        Location.of("gs://bucket/x").exists()


@pytest.mark.cluster
def test_wrong_credentials_get_a_remedy_and_stay_secret(bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    for attempt in (lambda: (bucket / "x").write(b""), bucket.files, (bucket / "x").read):
        with pytest.raises(OSError, match="AWS_SECRET_ACCESS_KEY") as refusal:
            attempt()
        assert "hunter2" not in str(refusal.value)
        assert os.environ["AWS_ACCESS_KEY_ID"] not in str(refusal.value)


@pytest.mark.cluster
def test_a_pickled_filesystem_holds_no_credentials(bucket):
    (bucket / "x").write(b"")
    pickled = pickle.dumps(bucket.filesystem)
    assert os.environ["AWS_SECRET_ACCESS_KEY"].encode() not in pickled
    assert pickle.loads(pickled).get_file_info((bucket / "x").path).is_file
    assert bucket.filesystem is (bucket / "x").filesystem


@pytest.mark.cluster
def test_no_metadata_service_is_asked_for_missing_credentials(bucket, monkeypatch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as metadata:
        metadata.setblocking(False)
        address = "http://{}:{}".format(*metadata.getsockname())
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", address)
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
            monkeypatch.delenv(name)
        with pytest.raises(OSError, match="instance role"):
            bucket.files()
        with pytest.raises(BlockingIOError):
            metadata.accept()


def test_a_server_that_is_down_is_a_connection_error(monkeypatch):
    monkeypatch.setattr(s3, "ATTEMPTS", 1)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*closed.getsockname()))
        for attempt in (lambda file: file.write(b""), Location.read):
            with pytest.raises(ConnectionError, match=r"s3://bucket/x.*AWS_ENDPOINT_URL"):
                attempt(Location.of("s3://bucket/x"))
