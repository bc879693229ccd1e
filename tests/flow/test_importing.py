import io
import json
import os
import subprocess
import sys
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile

from ray_pipeline.cli.main import main
from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.flow import importing
from ray_pipeline.flow.importing import import_corpus
from tests.audio.made import SENTENCES, convert, sentence, talk, write
from tests.cluster.conftest import bucket, folder, s3_variables  # noqa: F401
from tests.sources.remote.loopback import Reply, Site


@pytest.fixture
def source(tmp_path):
    """A folder that holds 0.wav to 5.wav."""
    for index in range(len(SENTENCES)):
        write(tmp_path / f"source/{index}.wav", sentence(index))
    return tmp_path / "source"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def table(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def nemo(path, *rows):
    return table(path, *map(json.dumps, rows))


def run(*arguments, out):
    return main(["import", *map(str, arguments), "--out", str(out)])


def clips(out, *columns, split=None):
    """Rows of (split, *columns), sorted."""
    corpus = open_corpus(out)
    return sorted(
        (name, *row.values())
        for name in ([split] if split else corpus.splits)
        for row in corpus.metadata(name, columns).to_pylist()
    )


def rejected_rows(out):
    rows = open_corpus(out).recordings().to_pylist()
    return sorted((row["reason"], row["detail"]) for row in rows if row["reason"])


def parquet(indices):
    """As `datasets` writes FLEURS."""
    rows = []
    for index in indices:
        soundfile.write(audio := io.BytesIO(), sentence(index), 16_000, format="FLAC")
        rows.append(
            {
                "path": "/gone/a.flac",
                "audio": {"bytes": audio.getvalue(), "path": "a.flac"},
                "transcription": SENTENCES[index].lower(),
                "raw_transcription": SENTENCES[index],
                "gender": index % 2,
            }
        )
    features = {"gender": {"names": ["male", "female", "other"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.Table.from_pylist(rows, metadata=metadata), file := io.BytesIO(), 2)
    return file.getvalue()


def card(*names):
    files = {"train": "train-*", "test": "test-*"}
    configs = [
        {
            "config_name": n,
            "data_files": [{"split": s, "path": f"{n}/{p}"} for s, p in files.items()],
        }
        for n in names
    ]
    return f"---\n{json.dumps({'configs': configs})}\n---\n".encode()


DATA_SET = {
    "README.md": lambda: card("ro_ro", "en_us"),
    "ro_ro/train-00000.parquet": lambda: parquet([0, 1, 2]),
    "ro_ro/test-00000.parquet": lambda: parquet([3]),
    "en_us/train-00000.parquet": lambda: b"never read",
}
ITS_CLIPS = sorted(
    ("test" if i == 3 else "train", SENTENCES[i], ("male", "female")[i % 2]) for i in range(4)
)


def test_common_voice_keeps_its_splits_speakers_quotes_and_samples(source, tmp_path, out):
    voice = tmp_path / "ro"
    voice.mkdir()
    source.rename(voice / "clips")
    header = "client_id\tpath\tsentence\tgender"
    table(
        voice / "train.tsv",
        header,
        'a\t0.wav\t"Şedinţa începe la 10\tfemale_feminine',
        "b\t1.wav\tDa, copiii.\t",
    )
    table(voice / "dev.tsv", header, 'c\t2.wav\tA zis "trenul" azi.\tmale')
    table(voice / "test.tsv", header, f"d\t3.wav\t{SENTENCES[3]}\tmale")
    table(voice / "invalidated.tsv", header, "e\t4.wav\tNu e bun.\t")
    assert run(voice, out=out) == 0
    assert clips(out, "speaker", "gender", "text", "label_origin", "source") == [
        ("test", "d", "male", SENTENCES[3], "source", "ro"),
        ("train", "a", "female", '"Ședința începe la 10', "source", "ro"),
        ("train", "b", None, "Da, copiii.", "source", "ro"),
        ("validation", "c", "male", 'A zis "trenul" azi.', "source", "ro"),
    ]
    assert ("train", "ședința începe la zece", None) in clips(out, "text_normalized", "agreement")
    (stored,) = next(open_corpus(out).batches("test"))["audio"].to_pylist()
    original = soundfile.read(voice / "clips/3.wav")[0]
    assert np.array_equal(soundfile.read(io.BytesIO(stored["bytes"]))[0], original)


def test_real_common_voice_and_its_manifest_give_the_same_clips(shared, tmp_path):
    voice = shared / "data/ro-commonvoice"
    for name, given in (("a", voice), ("b", voice / "manifest.jsonl")):
        assert run(given, "--test", out=tmp_path / name) == 0
    first, second = (clips(tmp_path / name, "id", "text", "duration") for name in "ab")
    assert len(first) == 71
    assert first == second


def test_duration_and_rate_filters_spare_only_the_test_split(source, out):
    write(source / "brief.wav", sentence(0)[:8000])
    rows = (
        "audio,text",
        "brief.wav,Da.",
        f"1.wav,{'foarte repede ' * 20}",
        f"2.wav,{SENTENCES[2]}",
    )
    labels = table(source / "labels.csv", *rows)
    assert run(labels, out=out) == 0
    assert clips(out, "reason", split="rejected") == [
        ("rejected", "speaking_rate"),
        ("rejected", "too_short"),
    ]
    assert run(labels, "--test", out=out) == 0
    assert clips(out, "label_origin") == [("test", "source")] * 3


def test_a_spreadsheets_table_gives_the_same_corpus(source, tmp_path):
    (source / "0.wav").rename(source / unicodedata.normalize("NFD", "ședință.wav"))
    clean = table(
        source / "a.csv",
        "audio,text,speaker",
        'ședință.wav,"Da, începe.",Ana',
        "1.wav,Se joacă.,Ion",
    )
    saved = source / "b.csv"
    saved.write_bytes(
        "\ufeffCorpusul meu;;\r\n\r\nNume Fișier;TEXT;Vorbitor;Transcriere\r\n"
        "ședință.wav;x;Ana;Da, începe.\r\n;;;\r\n1.wav;y;Ion;Se joacă.\r\n".encode()
    )
    mapping = ("audio=Nume Fișier", "text=transcriere", "speaker=Vorbitor")
    assert run(clean, out=tmp_path / "a") == 0
    assert run(saved, *(f"--column={pair}" for pair in mapping), out=tmp_path / "b") == 0
    first, second = (clips(tmp_path / name, "id", "text", "speaker") for name in "ab")
    assert len(first) == 2
    assert first == second


def test_rows_that_cannot_be_clips_are_rejected_with_their_line(source, out):
    (source / "4.wav").write_text("<html>")
    (source / "5.wav").write_bytes((source / "5.wav").read_bytes()[:40_000])
    labels = table(
        source / "a.csv",
        "audio,text,split",
        *("0.wav,Unu doi.,train", "gone.wav,Doi.,", ",Trei.,", "2.wav,,", "4.wav,Patru.,"),
        *("5.wav,Cinci.,", "0.wav,Unu doi trei.,test"),
    )
    assert run(labels, out=out) == 0
    assert clips(out, "text") == [("test", "Unu doi trei.")]
    assert [(reason, detail.split(":")[0]) for reason, detail in rejected_rows(out)] == [
        ("duplicate", "a.csv, line 2"),
        ("missing", "a.csv, line 3"),
        ("missing", "a.csv, line 4"),
        ("no_text", "a.csv, line 5"),
        ("not_audio", "a.csv, line 6"),
        ("unreadable", "a.csv, line 7"),
    ]


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["audio,words", "0.wav,Da"], [], "no header with the column `text`"),
        (["audio,text"], [], "it has no rows"),
        (["audio,text,split", "0.wav,Da,exam"], [], "line 2: `split` is 'exam'"),
        (["audio,text,offset,duration", "0.wav,Da,2,-1"], [], "line 2: the segment from 2 to 1"),
        (["audio,text", "0.wav,Da"], ["--column", "speaker=who"], "the column `who`"),
        (["audio,text", "0.wav,Da"], ["--column", "text"], "NAME=HEADER"),
        (["audio,text", "0.wav,Da"], ["--column", "colour=x"], "source.columns.colour"),
    ],
)
def test_a_wrong_table_is_named_and_nothing_is_written(
    lines, options, message, source, out, capsys
):
    assert run(table(source / "a.csv", *lines), *options, out=out) == 2
    assert message in capsys.readouterr().err
    assert not out.exists()


def test_nemo_offsets_cut_overlapping_segments_from_one_file(program, tmp_path, out):
    samples, spoken = talk(4)
    convert(program("ffmpeg"), write(tmp_path / "a.wav", samples), tmp_path / "a.mp3")
    spans = [spoken[2], spoken[0], (spoken[0][0] + 1, spoken[1][1]), (spoken[3][0], 99), (99, 100)]
    rows = [
        {"audio_filepath": "a.mp3", "offset": start, "duration": end - start, "text": SENTENCES[i]}
        for i, (start, end) in enumerate(spans)
    ]
    rows.append({"audio_filepath": "a.mp3", "offset": spoken[3][0], "text": SENTENCES[5]})
    assert run(nemo(tmp_path / "test_manifest.json", *rows), out=out) == 0
    kept = pa.concat_tables(open_corpus(out).batches("test")).to_pylist()
    expected = sorted([*spans[:3], (spoken[3][0], len(samples) / 16_000)])
    assert np.array(sorted((r["start"], r["end"]) for r in kept)) == pytest.approx(
        np.array(expected), abs=1e-3
    )
    for row in kept:
        audio = soundfile.read(io.BytesIO(row["audio"]["bytes"]))[0]
        assert (
            np.corrcoef(audio, samples[round(row["start"] * 16_000) :][: len(audio)])[0, 1] > 0.95
        )
    assert [reason for reason, _ in rejected_rows(out)] == ["missing", "unreadable"]


def test_a_nemo_duration_without_an_offset_counts_from_the_start(tmp_path, out):
    samples, spoken = talk(3)
    write(tmp_path / "a.wav", samples)
    row = {"audio_filepath": "a.wav", "duration": spoken[0][1], "text": SENTENCES[0]}
    assert run(nemo(tmp_path / "test.jsonl", row), out=out) == 0
    assert clips(out, "start", "end") == [("test", 0, pytest.approx(spoken[0][1], abs=1e-3))]


def test_audio_beside_text_takes_splits_and_speakers_from_folders(tmp_path, out):
    for index, name in enumerate(["train/Ana/a", "train/Ion/a", "test/Eva/b"]):
        write(tmp_path / f"swara/{name}.wav", sentence(index))
        table(tmp_path / f"swara/{name}.txt", SENTENCES[index])
    write(tmp_path / "swara/train/Ana/alone.wav", sentence(3))
    write(tmp_path / "swara/train/Ana/old.wav", sentence(4))
    (tmp_path / "swara/train/Ana/old.txt").write_bytes("Apa râului".encode("cp1250"))
    assert run(tmp_path / "swara", "--speaker-from-folder", out=out) == 0
    assert clips(out, "speaker", "text") == [
        ("test", "Eva", SENTENCES[2]),
        ("train", "Ana", SENTENCES[0]),
        ("train", "Ion", SENTENCES[1]),
    ]
    assert rejected_rows(out) == [
        ("no_text", "it has no transcript"),
        ("no_text", "old.txt is not UTF-8; save it as UTF-8"),
    ]


def test_an_audiofolder_keeps_its_splits(tmp_path, out):
    for index, split in enumerate(["train", "validation"]):
        write(tmp_path / f"set/{split}/audio/a.wav", sentence(index))
        nemo(
            tmp_path / f"set/{split}/metadata.jsonl",
            {"file_name": "audio/a.wav", "sentence": SENTENCES[index]},
        )
    assert run(tmp_path / "set", out=out) == 0
    assert clips(out, "text") == [("train", SENTENCES[0]), ("validation", SENTENCES[1])]


def test_parquet_follows_the_cards_configuration(folder, out, capsys):  # noqa: F811
    for name, content in DATA_SET.items():
        (folder / name).write(content())
    assert run(folder, out=out) == 2
    assert "--config: ro_ro, en_us" in capsys.readouterr().err
    assert run(folder, "--config", "en_us", out=out) == 2
    assert "not a whole Parquet file" in capsys.readouterr().err
    assert run(folder, "--config", "ro_ro", out=out) == 0
    assert clips(out, "text", "gender") == ITS_CLIPS


def test_a_hub_id_fetches_only_its_configuration(tmp_path, out):
    commit, name = "a" * 40, "someone/speech"
    files = {path: content() for path, content in DATA_SET.items()}
    info = {"id": name, "sha": commit, "siblings": [{"rfilename": path} for path in files]}
    tree = [
        {"type": "file", "path": p, "size": len(b), "oid": f"{i:040}"}
        for i, (p, b) in enumerate(files.items())
    ]

    with Site() as hub:
        handler = hub.RequestHandlerClass
        hub.RequestHandlerClass = type("WithHead", (handler,), {"do_HEAD": handler.do_GET})
        for route in ("", f"/revision/{commit}"):
            hub.serve(f"/api/datasets/{name}{route}", Reply(json.dumps(info).encode()))
        hub.serve(
            f"/api/datasets/{name}/tree/{commit}?recursive=true&expand=false",
            Reply(json.dumps(tree).encode()),
        )
        for entry in tree:
            headers = {"X-Repo-Commit": commit, "X-Linked-Etag": entry["oid"]}
            hub.serve(
                f"/datasets/{name}/resolve/{commit}/{entry['path']}",
                Reply(files[entry["path"]], headers=headers),
            )
        variables = {
            "HF_ENDPOINT": hub.url,
            "HF_HUB_OFFLINE": "0",
            "HF_HOME": str(tmp_path / "hf"),
            "HF_HUB_CACHE": str(tmp_path / "hf/hub"),
            "HF_TOKEN": "",
        }
        command = [
            sys.executable,
            "-m",
            "ray_pipeline",
            "import",
            name,
            "--config=ro_ro",
            "--out",
            out,
        ]
        subprocess.run(command, env=os.environ | variables, check=True)  # read once, on import
        assert not [request for request in hub.requests if "en_us" in request.path]
    assert clips(out, "text", "gender") == ITS_CLIPS
    assert clips(out, "recording", "source")[0][1:] == (
        f"hf://datasets/{name}@{commit[:12]}/ro_ro/test-00000.parquet:000001",
        name,
    )


def test_a_rerun_does_only_new_rows_and_other_sources_stay_until_pruned(source, out, monkeypatch):
    done, import_job = [], importing.import_job

    def watched(store, settings, job):
        done.extend(row.text for row in job)
        return import_job(store, settings, job)

    monkeypatch.setattr(importing, "import_job", watched)
    train = table(source / "train.csv", "audio,text", "0.wav,Prima frază.", "1.wav,A doua frază.")
    import_corpus([str(train)], out)
    table(train, "audio,text", "0.wav,Prima frază.", "1.wav,A doua corectată.")
    import_corpus([str(train)], out)
    assert done == ["Prima frază.", "A doua frază.", "A doua corectată."]

    (source / "0.wav").unlink()
    test = table(source / "test.csv", "audio,text", "2.wav,A treia frază.")
    assert run(test, out=out) == 0
    assert [split for split, _ in clips(out, "text")] == ["test", "train", "train"]
    assert run(test, "--prune", out=out) == 0
    assert clips(out, "text") == [("test", "A treia frază.")]


@pytest.mark.parametrize("where", [[], ["--set=resources.cpus=2"]], ids=["here", "pool"])
def test_a_reader_rejects_a_label_of_other_audio_but_not_in_test(
    shared, local_ray, tmp_path, out, where
):
    book = shared / "data/en-audiobook"
    rows = [json.loads(line) for line in (book / "manifest.jsonl").read_text().splitlines()[:4]]
    rows[2]["text"] = "The ship sailed out of the harbour at dawn."
    rows[3]["text"] = "Nobody ever found out who had rung the bell."
    splits = ["train", "train", "train", "test"]
    labels = nemo(
        tmp_path / "a.jsonl", *(row | {"split": s} for row, s in zip(rows, splits, strict=True))
    )
    options = ["--set", "language=en", "--set", f"source.audio_folder={book}", *where]
    assert run(labels, *options, "--validate", "openai/whisper-tiny", out=out) == 0
    kept = clips(out, "agreement")
    assert [(split, ratio > 0.7) for split, ratio in kept] == [
        ("test", False),
        ("train", True),
        ("train", True),
    ]
    assert clips(out, "text", "reason", split="rejected") == [
        ("rejected", rows[2]["text"], "readers_disagree")
    ]
