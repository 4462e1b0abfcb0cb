"""What the browser tests share."""

from dataclasses import replace

from tests.views import made_up
from tests.views.made_up import MARKUP

PHONE = {"width": 360, "height": 740}


def planted():
    """Markup in the name of a model, a segment and a class, and in every sentence."""
    fraud = made_up.binary(MARKUP, 0.85, [MARKUP, "DE"], notes=(MARKUP,), labels_stalled=MARKUP)
    breach = replace(fraud.verdicts[0], reason=MARKUP, diagnosis=MARKUP, advice=MARKUP)
    fraud = replace(
        fraud, verdicts=(breach, *fraud.verdicts[1:]), advice=replace(fraud.advice, reason=MARKUP)
    )
    return fraud, made_up.multiclass(classes=[MARKUP, "other"])


def assert_only_text(page):
    assert page.locator("img, main script").count() == 0
    assert MARKUP in page.locator("main").inner_text()
