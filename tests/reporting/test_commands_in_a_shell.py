import shlex
import subprocess

import pytest

from conformance.reporting.escaping import printable, printable_command


@pytest.mark.parametrize(
    "path", ["a b", "a   b", 'it\'s "x" $HOME', "a\tb\nc", "a\u3000b", "a ::b", "##[a]"]
)
def test_a_printed_command_keeps_its_path(path):
    line = printable_command(shlex.join(["printf", "%s", path]))
    assert printable(line) == line
    assert subprocess.check_output(["bash", "-c", line]).decode() == path
