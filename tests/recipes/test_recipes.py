import pytest

from ray_pipeline.cli.main import main
from ray_pipeline.errors import UsageError
from ray_pipeline.recipes.pinning import pinned
from ray_pipeline.recipes.recipe import load_recipe


@pytest.mark.parametrize("name", ["default", "laptop", "parliament", "audiobook"])
def test_a_printed_recipe_loads_as_the_same_settings(name, tmp_path, capsys):
    assert main(["recipe", name]) == 0
    printed = capsys.readouterr().out
    assert "# The language spoken" in printed
    (tmp_path / "mine.yaml").write_text(printed)
    assert load_recipe(str(tmp_path / "mine.yaml")) == load_recipe(name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_extends_a_recipe_however_windows_saved_it(tmp_path, encoding):
    text = "# Română\r\nextends: laptop\r\nfilters:\r\n  min_snr_db: 5\r\n"
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    assert load_recipe(str(tmp_path / "mine.yaml")) == load_recipe(
        "laptop", ["filters.min_snr_db=5"]
    )


def test_a_file_that_changes_one_key_of_a_reader_keeps_its_model(tmp_path):
    (tmp_path / "mine.yaml").write_text("validator: {beam: 5}")
    assert load_recipe(str(tmp_path / "mine.yaml")) == load_recipe("default", ["validator.beam=5"])


@pytest.mark.parametrize("base", ["xlsr", "fastconformer"])
def test_a_training_recipe_of_ones_own_is_printed(base, tmp_path, capsys):
    (tmp_path / "mine.yaml").write_text(f"extends: {base}\nepochs: 7")
    assert main(["recipe", str(tmp_path / "mine.yaml")]) == 0
    assert "epochs: 7" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("transcriber.beem=2", r"transcriber.beem \(did you mean transcriber.beam"),
        ("transcriber.beam=0", "transcriber.beam: .* greater than or equal to 1"),
        ("clips.min_s=40", "clips: min_s must be less than max_s"),
        ("filters.min_snr_db=.nan", "filters.min_snr_db"),
        ("language", "key=value"),
        ("validator=", "key=null"),
        ("validator.revision=2024-13-45", "not valid YAML"),
        ("language=[", "not valid YAML"),
    ],
)
def test_a_wrong_setting_is_named(override, message):
    with pytest.raises(UsageError, match=message):
        load_recipe("default", [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: mine.yaml", "extends itself"),
        ("extends:", "extends is empty"),
        ("- 1", "a mapping"),
        ("filters: {min_s: 2}\nfilters: {max_s: 9}", "filters is given twice"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UsageError, match=f"mine.yaml.*{message}"):
        load_recipe(str(tmp_path / "mine.yaml"))


@pytest.mark.parametrize(
    ("override", "changes"),
    [
        ("language=en", True),
        ("clips.max_s=20", True),
        ("audio.loudness_lufs=null", True),
        ("validator.beam=2", True),
        ("validator.revision=abc", True),
        ("validator=null", True),
        ("validator.batch_size=2", False),
        ("filters.min_snr_db=1", False),
        ("resources.gpus=8", False),
    ],
)
def test_only_settings_that_change_pieces_change_the_key(override, changes):
    before, after = load_recipe("laptop"), load_recipe("laptop", [override])
    assert (before.results_key() != after.results_key()) == changes


def test_a_model_trained_again_in_the_same_folder_changes_the_key(tmp_path):
    recipe = load_recipe("laptop", [f"transcriber.model={tmp_path}", "validator=null"])
    keys = set()
    for weights in (b"first", b"other"):
        (tmp_path / "model.safetensors").write_bytes(weights)
        keys.add(pinned(recipe, {}).results_key())
    assert len(keys) == 2
