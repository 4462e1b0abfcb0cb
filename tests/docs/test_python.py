import re
from pathlib import Path

import ontarget

PAGE = (Path(__file__).parents[2] / "docs" / "python.md").read_text()


def test_the_examples_run_in_order():
    examples = re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    assert examples
    names = {}
    for example in examples:
        exec(example, names)


def test_the_page_names_every_function():
    functions = [name for name in ontarget.__all__ if name.islower()]
    assert [name for name in functions if f"{name}(" not in PAGE] == []
