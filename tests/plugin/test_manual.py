import re
import sys


def block(pytestconfig, page, language):
    text = (pytestconfig.rootpath / page).read_text()
    return re.search(f"```{language}\n(.*?)```", text, re.DOTALL)[1]


def test_the_readmes_example_prints_what_the_readme_shows(project, pytestconfig):
    project.pytester.makepyfile(test_layers=block(pytestconfig, "README.md", "python"))
    result = project.pytester.runpytest("-m", "mixed_precision", "--conformance-report", "report")
    printed = " ".join(result.stdout.str().split())
    if sys.version_info < (3, 11):  # older code objects do not know their class
        printed = printed.replace(" in call ", " in CausalSoftmax.call ")
    for paragraph in block(pytestconfig, "README.md", "text").split("\n\n"):
        assert " ".join(paragraph.split()) in printed


def test_the_example_targets_are_sound(project, pytestconfig):
    project.pytester.makepyfile(test_layers=block(pytestconfig, "docs/targets.md", "python"))
    assert project.run(checks=()).ret == 0
