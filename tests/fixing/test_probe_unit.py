"""A probe looks at each value, and must not hear of the code that its own looking runs."""

from conformance.fixing.probe import NOTE, Probe
from conformance.fixing.syntax import parse

LIBRARY = """
class Lazy:
    name = "float16"

    @property
    def dtype(self):
        return self.name

    shape = dtype


def make():
    value = Lazy()
    return value
"""


def evaluations(library):
    probe = Probe(parse(library, None))
    module = {NOTE: probe.note}
    exec(probe.text, module)
    module["make"]()
    return probe.evaluations


def test_a_dtype_that_is_a_property_of_the_probed_file_is_not_probed():
    assert evaluations(LIBRARY) == evaluations(LIBRARY.replace("@property", ""))
