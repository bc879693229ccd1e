import numpy as np

from ray_pipeline.audio.encode import encode_flac
from ray_pipeline.records import Speech
from ray_pipeline.sources.manifests import expand_sources
from ray_pipeline.sources.remote.store import DownloadStore
from ray_pipeline.sources.settings import InputSettings
from ray_pipeline.storage import Location
from tests.sources.remote.loopback import QUICK, Site


def test_manifests_books_and_downloads_live_on_any_storage(folder):
    sound = encode_flac(np.arange(16_000, dtype=np.int16), 16_000)
    store = DownloadStore(folder / "downloads", InputSettings())
    (folder / "book.txt").write("O țară.".encode())
    with Site() as site:
        table = f"audio,reference_file\nclips/a.wav,\n{site.serve('/b.flac', sound)},book.txt\n"
        (folder / "list.csv").write(table.encode())
        stored, remote = expand_sources([f"{folder}/list.csv"])[1]
        [row] = store.download(remote, QUICK)
    assert stored.uri == f"{folder}/clips/a.wav"
    assert row.reference == (Speech(None, "O țară."),)
    assert Location(row.stored_at).read() == sound
    assert store.recall(remote) == [row]
