import json
import subprocess
import sys

SCRIPT = """
import logging, sys
from monitor.core import logs
from monitor.core import secrets
logs.start(sys.argv[1], "debug")
secrets.hide("Marker-password")
logging.getLogger("httpx").info("POST https://hooks.example/services/private")
try:
    raise ValueError("Marker-" + "password")
except ValueError:
    logging.getLogger("monitor.any").exception("%s", "Marker-password \\x1b[2J\\n2026 forged")
"""


def logged(log_format):
    text = subprocess.run(
        [sys.executable, "-c", SCRIPT, log_format], capture_output=True, text=True
    ).stderr
    assert "Marker-password" not in text and "private" not in text and "\x1b" not in text
    return text


def test_text_has_no_secret_and_no_forged_line():
    assert "ERROR   *** \\x1b[2J\n    2026 forged\nTraceback" in logged("text")


def test_json_is_one_object_a_line():
    line = json.loads(logged("json"))
    assert line["level"] == "error" and line["traceback"].endswith("ValueError: ***")
