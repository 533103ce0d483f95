BASELINE = "--conformance-baseline=known.toml"
UPDATE = "--conformance-update-baseline"
FAULTY = 'Target("Layer", AddsOnes, X)'
MENDED = 'Target("Layer", Dense, X)'
ENTRY = '[known."Layer-mixed_float16-forward"]\nreason = "Reported upstream."\n'
FLOAT16 = "--conformance-policy=mixed_float16"


def write(project, text):
    (project.path / "known.toml").write_text(text)


def read(project):
    return (project.path / "known.toml").read_text()


def test_a_known_failure_xfails_and_stays_a_fail_in_the_matrix(project):
    project.declare(FAULTY)
    write(project, ENTRY)
    project.run(BASELINE).assert_outcomes(passed=1, xfailed=1, failed=1)
    cell = project.cells["Layer-mixed_float16-forward"]
    assert (cell.status, cell.known) == ("fail", "Reported upstream.")


def test_a_known_failure_that_passes_fails_the_run(project):
    project.declare(MENDED)
    write(project, ENTRY)
    result = project.run(BASELINE, FLOAT16)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["Layer-mixed_float16-forward is in the baseline, but no longer*"])
    assert project.cells["Layer-mixed_float16-forward"].status == "pass"


def test_a_known_failure_with_another_cause_fails_the_run(project):
    project.declare(FAULTY)
    write(project, ENTRY + 'cause = "value-overflow"\n')
    result = project.run(BASELINE, FLOAT16)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*baseline as value-overflow, but now fails as dtype-mismatch."])


def test_an_error_is_never_a_known_failure(project):
    project.declare('Target("Layer", lambda: 1 / 0, X)')
    write(project, ENTRY)
    project.run(BASELINE, UPDATE, FLOAT16).assert_outcomes(failed=1)
    assert read(project) == ENTRY


def test_updating_writes_the_file_and_keeps_what_people_wrote(project):
    project.declare(FAULTY)
    assert project.run(BASELINE, UPDATE, FLOAT16).ret == 0
    write(project, "# Ours.\n" + read(project).replace('reason = "', 'reason = "Edited. '))
    assert project.run(BASELINE, UPDATE).ret == 0
    assert read(project).startswith("# Ours.\n")
    assert (read(project).count("Edited."), read(project).count("[known.")) == (1, 2)
    project.run(BASELINE).assert_outcomes(passed=1, xfailed=2)

    project.declare(MENDED)
    assert project.run(BASELINE, UPDATE, FLOAT16).ret == 0
    assert "Layer-mixed_float16-forward" not in read(project)
    assert "Layer-mixed_bfloat16-forward" in read(project)


def test_entries_for_targets_that_are_gone_are_pointed_out(project):
    project.declare('Target("Other", Dense, X)')
    write(project, ENTRY)
    project.run(BASELINE).stdout.fnmatch_lines(["*targets that were not collected: Layer."])


def test_without_a_report_only_a_new_failure_gets_workarounds(project):
    project.declare(FAULTY)
    arguments = ["-m", "mixed_precision", "--conformance-check=forward", FLOAT16]
    assert "Workaround" in project.pytester.runpytest(*arguments).stdout.str()
    write(project, ENTRY + 'cause = "dtype-mismatch"\n')
    known = project.pytester.runpytest(*arguments, BASELINE)
    known.assert_outcomes(xfailed=1)
    known.stdout.fnmatch_lines(["*test_layers.py:* in *call"])
    assert "Workaround" not in known.stdout.str()
