"""The report in headless Chromium."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from ray_pipeline.cli.main import main
from ray_pipeline.corpus.report import samples
from ray_pipeline.corpus.report.differences import mark_differences
from ray_pipeline.flow.publish import publish
from ray_pipeline.records import Reason, Voice
from tests.corpus.made_up import GOOD, Build, clip, clips, recording

HOSTILE = "</script><img src=x onerror=alert(1)>{{ 7*7 }}\"'"
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a report, and fails the test on any error, dialog or request."""
    context, troubles = browser.new_context(offline=True), []
    context.set_default_timeout(PATIENCE_MS)

    def open_report(corpus, width=1280):
        page, url = context.new_page(), Path(str(corpus), "report.html").as_uri()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("console", lambda line: line.type == "error" and troubles.append(line.text))
        page.on("request", lambda r: r.url.startswith((url, "data:")) or troubles.append(r.url))
        page.goto(url)
        return page

    yield open_report
    context.close()
    assert not troubles


@pytest.fixture
def corpus(tmp_path):
    build = Build(tmp_path)
    noisy = [replace(c, quality=replace(GOOD, snr_db=2.0 * n)) for n, c in enumerate(clips(16, 1))]
    noisy[6] = replace(noisy[6], edge_db=1.0)
    build.add("a", noisy, speaker="Ana")
    doubted = clip("Nu am văzut țara.", 3, second_reading="Am văzut tara", agreement=0.8)
    odd = {
        "uri": f"/audio/{HOSTILE * 3}",
        "speaker": HOSTILE,
        "licence": HOSTILE,
        "source": HOSTILE,
    }
    build.add("b", [clip(HOSTILE), doubted], **odd)
    build.inventory.append(recording("c", uri=HOSTILE, reason=Reason.UNREADABLE, detail=HOSTILE))
    build.publish()
    return tmp_path


def all_play(page):
    return page.evaluate(
        """async () => {
            const seconds = [];
            for (const audio of document.querySelectorAll("audio")) {
                audio.muted = true;
                await audio.play();
                seconds.push(Math.round(audio.duration));
            }
            return seconds;
        }"""
    )


def test_it_shows_the_funnel_the_differences_and_the_bottleneck_and_plays(corpus, visit):
    page = visit(corpus)
    expect(page.locator("#funnel .step", has_text="Too noisy")).to_contain_text("7 clips")
    page.get_by_role("link", name="Readers disagree", exact=True).click()
    marks = page.locator("#listen-readers_disagree mark")
    expect(marks).to_have_text(["Nu", "țara.", "tara"])
    expect(marks.first).to_be_visible()
    expect(page.locator("#listen-readers_disagree mark b")).to_have_text(["Nu", "ț", "t"])
    expect(page.locator("#time")).to_contain_text("The bottleneck was transcribe")
    expect(page.locator("#splits")).to_contain_text("No transcript is in two splits")
    expect(page.locator("#measure-snr_db .barlayer .trace")).to_have_count(3)
    assert all_play(page) == [2] * (6 + 4 + 1 + 1 + 2)


def test_a_slider_foretells_what_its_command_keeps(corpus, visit):
    page = visit(corpus)
    for _ in range(7):
        page.get_by_role("slider", name="filters.min_snr_db").press("ArrowLeft")
    command = page.locator("#command code").inner_text()
    assert command == "vorba publish DIR --set filters.min_snr_db=8"
    kept_s = publish(corpus, [command.split()[-1]]).funnel.kept.seconds
    expect(page.locator("#measure-snr_db output")).to_have_text(f"{kept_s:.1f} s (+6.0 s)")
    page.get_by_role("button", name="Reset").click()
    expect(page.locator("#command")).to_be_hidden()


def test_names_and_transcripts_stay_text_and_fit_a_phone(corpus, visit):
    page = visit(corpus, width=360)
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    for section in ("listen", "speakers", "files", "recipe"):
        expect(page.locator(f"#{section}")).to_contain_text(HOSTILE)
    expect(page.locator(".chart .main-svg").last).to_be_attached()
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_without_the_work_store_or_room_it_plays_what_it_can(corpus, visit, monkeypatch):
    shutil.rmtree(corpus / "work")
    monkeypatch.setattr(samples, "AUDIO_BYTES", 50_000)
    assert main(["report", str(corpus)]) == 0
    page = visit(corpus)
    expect(page.locator("#listen-low_snr")).to_contain_text("work store")
    sources = page.locator("audio").evaluate_all("all => all.map(audio => audio.src)")
    assert sum(map(len, sources)) * 3 / 4 <= 50_000
    assert any(source.startswith("data:audio/mpeg") for source in sources)
    assert all_play(page) == [2] * 5


def test_each_speaker_is_heard_at_its_most_and_least_typical_beside_its_neighbour(tmp_path, visit):
    build = Build(tmp_path)
    for name, vector in {"Ana": (1, 0, 0), "Ion": (0, 1, 0), "Dan": (0.4, 0, 0.9)}.items():
        spoken = [
            clip(f"{name} spune {word}", 3.0 * n, voice=0, voice_similarity=similarity)
            for n, (word, similarity) in enumerate({"una": 0.7, "alta": 0.9, "ceva": 0.5}.items())
        ]
        build.add(name, spoken, voices=(Voice(6.0, (vector,), 200.0),), speaker=name)
    build.publish()
    ana = visit(tmp_path).locator(".speaker").filter(has_text="Ana spune ceva")
    expect(ana.locator(".text")).to_have_text(
        ["Ana spune alta", "Ana spune ceva", "Dan spune alta"]
    )


def test_an_empty_corpus_still_gets_a_report(tmp_path, visit):
    Build(tmp_path).publish()
    expect(visit(tmp_path).locator("#overview")).to_contain_text("No clip was kept")


def test_case_punctuation_and_the_form_of_a_number_are_not_differences():
    readings = mark_differences("— Am 3 mere, Ştefan.", "am trei mere ștefan", "ro")
    assert not [word for reading in readings for word in reading if word.differs]


def test_the_report_is_never_written_over_the_dataset_card(corpus, capsys):
    card = Path(str(corpus), "README.md")
    before = card.read_bytes()
    assert main(["report", str(corpus), "--out", str(card)]) == 2
    assert ".html" in capsys.readouterr().err
    assert card.read_bytes() == before
