import pytest

from monitor.core.secrets import hide, hide_passwords, redact


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cannot open mysql://me:a@b/c@db/app now", "cannot open mysql://me:***@db/app now"),
        ("https://h/x?token=abc&sslpassword=def&a=b", "https://h/x?token=***&sslpassword=***&a=b"),
        ("postgresql://me@db:5432/app", "postgresql://me@db:5432/app"),
    ],
)
def test_a_password_in_a_url_is_masked_unasked(text, expected):
    assert redact(text) == expected


def test_a_known_password_is_masked_encoded_or_not():
    hide_passwords("postgresql://me:open%20sesame%2F1@db/app")
    assert redact("'open sesame/1' or open%20sesame%2F1 at db") == "'***' or *** at db"


def test_a_short_secret_does_not_spoil_other_words():
    hide("zq")
    assert redact("zq in azqa") == "*** in azqa"
