"""The examples in the manual, for tests to run."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def block(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
