import io
import json
import tarfile

import huggingface_hub.constants
import pyarrow.parquet as pq
import pytest

from ray_pipeline.cli.main import main
from ray_pipeline.corpus.privacy import without_local_paths, without_secrets
from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.flow.publish import publish
from ray_pipeline.records import Reason
from ray_pipeline.storage import Location
from tests.corpus.hub_stand_in import TOKEN, running_hub
from tests.corpus.made_up import Build, clips, recording, tone

HOME = "/home/private person/audio"


@pytest.fixture
def hub(monkeypatch):
    with running_hub() as running:
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", running.url)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        yield running


@pytest.fixture
def corpus(tmp_path):
    other = Build(tmp_path / "private" / "other")
    other.add("x", clips(1, 5), split="test")
    other.publish()
    build = Build(tmp_path / "corpus")
    build.add("a", clips(10, 1), uri=f"{HOME}/a.wav", source=HOME, speaker="Ana")
    build.add("b", clips(3, 2, agreement=0.9), uri="https://example.org/b.mp3?token=private")
    detail = f"the same content as {HOME}/a.wav"
    build.inventory.append(
        recording("c", uri="s3://private/c.wav", reason=Reason.DUPLICATE, detail=detail)
    )
    build.publish(exclude=[other.corpus.uri])
    return build.corpus.uri


def readable(name, content):
    return str(
        pq.read_table(io.BytesIO(content)).to_pylist() if name.endswith(".parquet") else content
    )


def test_a_corpus_goes_up_private_whole_and_with_nothing_of_this_machine(
    hub, corpus, tmp_path, capsys
):
    assert main(["push", corpus, "ana/vorbe"]) == 0
    assert capsys.readouterr().out == f"{hub.url}/datasets/ana/vorbe\n"
    assert (hub.private, hub.kind) == (True, "dataset")
    shards = open_corpus(corpus).summary.shards
    assert set(hub.files) == {"README.md", "summary.json", "recordings.parquet", *shards}
    for name, content in hub.files.items():
        assert "private" not in readable(name, content), name
        (Location.of(tmp_path / "fetched") / name).write(content)

    import datasets

    loaded = datasets.load_dataset(str(tmp_path / "fetched"), cache_dir=str(tmp_path / "cache"))
    assert loaded["train"].num_rows == 8
    assert loaded["train"][0]["recording"] == "a.wav"
    (group,) = open_corpus(tmp_path / "fetched").batches("test")
    assert group["audio"][0]["bytes"].as_py() == tone(2.0)


def test_an_interrupted_push_resumes_and_readers_never_see_a_part(hub, corpus, monkeypatch, capsys):
    monkeypatch.setattr("ray_pipeline.corpus.hub._COMMIT_FILES", 1)
    hub.uploads_allowed = 2
    assert main(["push", corpus, "ana/vorbe"]) == 1
    assert "run it again to resume" in capsys.readouterr().err
    assert len(hub.files) == 2
    assert "README.md" not in hub.files
    hub.uploads_allowed = 100
    assert main(["push", corpus, "ana/vorbe"]) == 0
    assert hub.uploads == 5  # four shards and recordings.parquet, each sent once


def test_a_new_generation_replaces_the_old_in_one_commit(hub, corpus):
    main(["push", corpus, "ana/vorbe"])
    old, commits = open_corpus(corpus).summary, len(hub.history)
    new = publish(corpus, ["filters.min_agreement=0.5"])
    assert main(["push", corpus, "ana/vorbe"]) == 0
    for files in hub.history[commits:]:
        current = new if new.generation.encode() in files["README.md"] else old
        assert set(current.shards) <= set(files)
    assert {name for name in hub.files if "/" in name} == set(new.shards)


def test_a_public_repository_needs_saying_so(hub, corpus, capsys):
    hub.private, hub.kind = False, "dataset"
    assert main(["push", corpus, "ana/vorbe"]) == 2
    assert "--public" in capsys.readouterr().err
    assert not hub.blobs
    assert main(["push", corpus, "ana/vorbe", "--public"]) == 0


def test_a_repository_with_other_content_is_left_alone(hub, corpus):
    hub.private, hub.kind, hub.files = True, "dataset", {"README.md": b"mine", "a.csv": b"1"}
    assert main(["push", corpus, "ana/vorbe"]) == 2
    assert not hub.history


def test_wrong_calls_are_explained(hub, corpus, tmp_path, monkeypatch, capsys):
    assert main(["push", corpus, "a/b/c"]) == 2
    assert main(["push", str(tmp_path), "ana/vorbe"]) == 2
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    assert main(["push", corpus, "ana/vorbe"]) == 1
    errors = capsys.readouterr().err
    for message in ("not a repository name", "neither a Vorba corpus", "hf auth login"):
        assert message in errors
    assert "hf_wrong" not in errors


def test_a_model_goes_up_without_checkpoints_logs_or_paths(hub, tmp_path):
    nemo = io.BytesIO()
    with tarfile.open(fileobj=nemo, mode="w") as archive:
        for name, content in (
            ("model_config.yaml", f"dir: {HOME}/tok\n"),
            ("weights.ckpt", " /a/b"),
        ):
            member = tarfile.TarInfo(name)
            member.size, member.uname = len(content), "private"
            archive.addfile(member, io.BytesIO(content.encode()))
    shared = {
        "README.md": f"| `{HOME}/corpus` | WER / CER | https://example.org/a/b |".encode(),
        "training.json": json.dumps({"corpora": [f"{HOME}/corpus"]}).encode(),
        "tokenizer_config.json": json.dumps({"name_or_path": HOME, "pad_token": "<pad>"}).encode(),
        "vocab.json": b'{"/a/": 1}',
        "model.safetensors": b"weights",
        "model.nemo": nemo.getvalue(),
    }
    local = dict.fromkeys(
        ("work/step-9/optimizer.pt", "work/a.json", "logs/events", "optimizer.pt"), b"x"
    )
    for name, content in (shared | local).items():
        (Location.of(tmp_path) / name).write(content)

    assert main(["push", str(tmp_path), "ana/model"]) == 0
    assert (hub.private, hub.kind, set(hub.files)) == (True, "model", set(shared))
    assert not [name for name, content in hub.files.items() if b"private" in content]
    assert hub.files["README.md"] == b"| `corpus` | WER / CER | https://example.org/a/b |"
    assert hub.files["vocab.json"] == shared["vocab.json"]
    assert json.loads(hub.files["tokenizer_config.json"])["pad_token"] == "<pad>"
    with tarfile.open(fileobj=io.BytesIO(hub.files["model.nemo"])) as archive:
        assert [archive.extractfile(member).read() for member in archive] == [
            b"dir: tok\n",
            b" /a/b",
        ]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://example.org/watch?v=abcdefghijk", "https://example.org/watch?v=abcdefghijk"),
        ("https://ana:p@ss@example.org/a.mp3", "https://example.org/a.mp3"),
        ("https://example.org/a.mp3?sv=2020&sig=ab", "https://example.org/a.mp3"),
        ("https://example.org/a?id=7&st=0123456789abcdef0123#t=x", "https://example.org/a?id=7"),
        (
            "403 from http://example.org/a?Key-Pair-Id=K twice",
            "403 from http://example.org/a twice",
        ),
        ("/audio/what? now#1.wav", "/audio/what? now#1.wav"),
        ("s3://bucket/what?-is-this-recording#1.wav", "s3://bucket/what?-is-this-recording#1.wav"),
    ],
)
def test_urls_lose_their_secrets_and_keep_what_names_the_recording(url, shown):
    assert without_secrets(url) == shown


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("moved /home/Ana's books/a.wav to /mnt/b/c.wav", "moved a.wav to c.wav"),
        ("[Errno 2] No such file: '/data/in/a.wav'", "[Errno 2] No such file: 'a.wav'"),
        ("openai/whisper-small at 3/4", "openai/whisper-small at 3/4"),
    ],
)
def test_paths_are_cut_to_their_last_name(text, shown):
    assert without_local_paths(text) == shown
