from tests.manual import block


def test_the_readmes_example_prints_what_the_readme_shows(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:randomly")
    pytester.makepyfile(test_layers=block("README.md", "python"))
    result = pytester.runpytest_subprocess("-m", "mixed_precision", "--conformance-report=report")
    printed = " ".join(result.stdout.str().split())
    for paragraph in block("README.md", "text").split("\n\n"):
        assert " ".join(paragraph.split()) in printed
