"""A report with every card: what it says, on a phone and on paper."""

import csv
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from itertools import combinations

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from monitor.cli import ontarget
from monitor.views.html.report import report_html
from testbed.servers import require
from tests.support import find
from tests.views import made_up
from tests.views.html.browsing import PHONE
from tests.views.html.explored import with_everything

CLASSES = [f"a_rather_long_class_name_{number}" for number in range(12)]
WORD = re.compile(r'<word xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)">(.*?)</word>')


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    return with_everything(tmp_path_factory.mktemp("rows"))


@pytest.fixture
def report(page, evaluation, tmp_path):
    path = tmp_path / "report.html"
    models = [evaluation, made_up.multiclass(classes=CLASSES)]
    path.write_bytes(report_html(evaluation.at, models, {}))
    page.goto(path.as_uri())


def card(page, heading):
    return page.get_by_role("heading", name=heading).first.locator("..")


@pytest.mark.parametrize("where", ["report", "status page"])
def test_both_pages_have_budgets_versions_amounts_and_weights(
    request, page, site, evaluation, where
):
    if where == "report":
        request.getfixturevalue("report")
    else:
        site.show(evaluation)
        page.goto(f"{site.url}/model?name=m")
    worst = max(budget.used for budget in evaluation.budgets.values())
    budget = card(page, "Error budget").locator("li").first
    expect(budget).to_contain_text(f"Overspent: {worst:.1%} used")
    versions = card(page, "Versions").locator("tbody tr").first.locator("td b")
    names = ("2026-01-champion", "2026-02-challenger")
    figures = [find(evaluation, "precision", segment=name).value for name in names]
    expect(versions).to_have_text([f"{value:.1%}" for value in figures])
    missed = find(evaluation, "missed_amount_per_day", "7d").value
    expect(card(page, "Amounts and costs")).to_contain_text(f"{missed:,.0f}")
    labels = card(page, "How labels were chosen")
    expect(labels.locator("tbody td:last-child")).to_have_text(["itself", "4 rows", "itself"])
    expect(labels).to_contain_text("1 / chance")


def test_the_commands_on_the_cards_run(page, browser, evaluation, tmp_path):
    if browser.browser_type.name != "chromium":
        pytest.skip("the commands are the same in every browser")
    name = "-it's a model"
    with_everything(tmp_path, name)
    page.set_content(report_html(evaluation.at, [replace(evaluation, model=name)], {}).decode())
    printed = {}
    for heading in ("The rows behind", "Versions", "Error budget"):
        _, *words = shlex.split(card(page, heading).locator("code").first.inner_text())
        command = [sys.executable, "-m", "monitor", *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        printed[heading] = done.stdout
    assert f"{find(evaluation, 'false_positives').value:,.0f}" in printed["The rows behind"]


def test_the_report_has_the_compliance_that_the_command_gives(page, evaluation, tmp_path):
    with_everything(tmp_path)
    at = ["-c", str(tmp_path / "ontarget.yaml"), "--at", evaluation.at.isoformat()]
    CliRunner().invoke(ontarget, ["report", "-o", str(tmp_path / "report.html"), *at])
    start = (evaluation.at - timedelta(days=30)).isoformat()
    printed = CliRunner().invoke(ontarget, ["compliance", "--from", start, "--format", "csv", *at])
    wanted = next(csv.DictReader(printed.stdout.splitlines()))
    page.set_viewport_size(PHONE)
    page.goto((tmp_path / "report.html").as_uri())
    figure, breached, _, incidents = card(page, "Compliance").locator("td").all()[:4]
    expect(figure).to_contain_text(f"{float(wanted['value']):.1%}")
    assert float(breached.inner_text()) == float(wanted["hours_breached"]) > 0
    expect(incidents).to_contain_text("2026-01-11")
    expect(page.locator(".target").first).to_contain_text("ontarget rows m --outcome fp")


@pytest.mark.usefixtures("report")
@pytest.mark.parametrize("width", [320, PHONE["width"], 700])
def test_no_table_is_cut_on_a_phone(page, width):
    page.set_viewport_size(PHONE | {"width": width})
    page.get_by_role("button", name="Pin to compare").click()
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    cut = page.locator("html, .scroll, .card, td, th").evaluate_all(
        "all => all.filter(each => each.scrollWidth > each.clientWidth + 1)"
        ".map(each => each.textContent.trim().slice(0, 40))"
    )
    assert cut == []


@pytest.mark.usefixtures("report")
def test_closed_sections_open_for_the_printer_and_close_again(page):
    sections = page.locator("details")
    sections.first.locator("summary").click()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("details[open]")).to_have_count(sections.count())
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    expect(page.locator("details[open]")).to_have_count(1)


@pytest.mark.usefixtures("report")
@pytest.mark.parametrize("landscape", [False, True])
def test_a_pdf_has_everything_once_and_nothing_overprinted(page, browser, tmp_path, landscape):
    # Playwright sends Firefox a size in inches, which Firefox reads as centimetres.
    unit = "in" if browser.browser_type.name == "firefox" else "cm"
    a4 = {"width": f"21{unit}", "height": f"29.7{unit}"}
    page.pdf(path=tmp_path / "report.pdf", landscape=landscape, **a4)
    command = [require("pdftotext"), "-bbox", tmp_path / "report.pdf", "-"]
    sheets = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    points = float(re.search(r'<page width="(.*?)"', sheets)[1])
    assert points == pytest.approx(842 if landscape else 595, abs=2)
    texts = [word[-1] for word in WORD.findall(sheets)]
    for once in ("Brier", "Versions", "Amounts", "Scores"):
        assert texts.count(once) == 1, once
    assert set(CLASSES) <= set(texts)
    assert not {"Copy", "Unpin", "Pin"} & set(texts)
    for sheet in sheets.split("<page "):
        words = {(*map(float, box), text) for *box, text in WORD.findall(sheet)}
        assert [pair for pair in combinations(words, 2) if overlap(*pair)] == []


def overlap(one, other):
    """By more than the room that a font leaves around its letters."""
    across = min(one[2], other[2]) - max(one[0], other[0])
    down = min(one[3], other[3]) - max(one[1], other[1])
    return across > 1 and down > 4
