import re
import subprocess
import sys
from dataclasses import replace

from conformance.reporting.terminal import render
from tests.support.samples import MARKUP, OVERFLOW, run, target

RESULTS = run(target("Dense"), target("Mask", **OVERFLOW))


def table(results):
    return render(results, None, 100, colour=False).partition("\n\n")[0].splitlines()


def test_the_matrix_is_followed_by_its_findings():
    assert render(RESULTS, "out", 100, colour=False) == (
        """\
Target   float32  mixed_float16   mixed_bfloat16
lib 1.0
  Dense  pass     pass            pass
  Mask   pass     fail (forward)  pass

Keras 2.14.0 on tensorflow, Python 3.11.7, cpu with native kernels.

Mask fails under mixed_float16: constant-overflow

  The loss is NaN; in float32 it is 301.4.
  lib/loss.py:147 in Mask.call (sublayer task/mask)
    > return x + m * MIN_FLOAT
    -3.4e36 became -inf in float16.

  Seen in     forward under mixed_float16
  Fix         Take the constant from the tensor's dtype, or do this step in float32.
  Workaround  Use mixed_bfloat16 (verified; 76% of matrix products stay 16-bit).
                set_global_policy(...)
  Reproduce   python out/repro/mask-mixed_float16-forward_b19e11.py

Wrote out/results.json and out/matrix.md
"""
    )


def test_colour_changes_nothing_else():
    coloured = render(RESULTS, None, 100, colour=True)
    assert "\x1b[1;31mfail (forward)\x1b[0m" in coloured
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured) == render(RESULTS, None, 100, colour=False)


def test_a_long_name_is_cut_and_a_long_verdict_wraps_within_the_width():
    cells = [replace(c, status="fail") if c.policy != "float32" else c for c in target("N" * 80)]
    lines = table(run(cells))
    assert max(map(len, lines)) <= 100
    assert lines[2].startswith(f"  {'N' * 47}…  pass")
    start, end = (lines[0].index(policy) for policy in ("mixed_float16", "mixed_bfloat16"))
    assert " ".join(line[start:end].strip() for line in lines[2:]).strip() == (
        "fail (forward, inputs, dtypes, gradient, parity, training, override, reload, stress)"
    )


def test_wide_and_combining_characters_keep_the_columns_straight():
    rows = table(run(target("abcdef"), target("e\u0301"), target("注意力")))[2:]
    assert [row.partition("pass")[0] for row in rows] == [
        "  abcdef  ",
        "  e\u0301       ",
        "  注意力  ",
    ]


def test_names_cannot_steer_the_terminal():
    name = f"\x1b[2J{MARKUP}"
    text = render(run(target(name, "fail", library=name, message=name)), None, 100, colour=False)
    assert "onerror" in text
    assert not re.search(r"\x1b|##\[|^\s*::", text, re.MULTILINE)


def test_the_end_of_a_run_loads_no_heavy_library():
    script = """
import sys
from conformance.reporting import directory, github, terminal
from conformance.results import baseline
sys.exit(", ".join({"anybadge", "jinja2", "rich", "tomlkit"} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
