import math
import re
from xml.etree import ElementTree

from conformance.reporting.curves import draw_curves


def strokes(svg):
    """Of each curve, after its sample in the legend: the pen's moves, as (letter, x, y)."""
    paths = [path.get("d") for path in ElementTree.fromstring(svg).iter("path")][1:]
    found = (re.findall(r"([ML])([\d.]+) ([\d.]+)h0", path) for path in paths)
    return [[(pen, float(x), float(y)) for pen, x, y in moves] for moves in found]


def test_curves_share_their_axes_and_a_value_that_is_not_finite_leaves_a_gap():
    broken, sound = strokes(draw_curves("Loss", {"a": [3, math.inf, "nan", 1], "b": [3, 2, 2, 1]}))
    assert [pen for pen, _, _ in broken] == ["M", "M"]
    assert [pen for pen, _, _ in sound] == ["M", "L", "L", "L"]
    assert [move[1:] for move in broken] == [sound[0][1:], sound[-1][1:]]
    assert sound[0][2] < sound[1][2] < sound[3][2]


def test_points_stand_at_the_given_steps():
    [moves] = strokes(draw_curves("", {"a": [1, 2, 3, None]}, [0, 10, 40, 80]))
    (_, x0, y0), (_, x1, y1), (_, x2, y2) = moves
    assert (x2 - x0) / (x1 - x0) == 4
    assert y0 - y1 == y1 - y2 > 0


def test_names_stay_text():
    name = '</text><script>"x"</script>'
    svg = ElementTree.fromstring(draw_curves(name, {name: [1.0]}))
    assert [text.text for text in svg.iter("text")].count(name) == 2
    assert svg.get("aria-label") == name


def test_nothing_is_drawn_without_a_finite_value():
    assert draw_curves("Loss", {}) == draw_curves("Loss", {"a": [math.nan]}) == ""
