from tests.manual import block


def test_the_example_targets_are_sound(project):
    project.pytester.makepyfile(test_layers=block("docs/targets.md", "python"))
    assert project.run(checks=()).ret == 0
