def assert_one_clear_message(result, text, status=2):
    output = result.stdout.str() + result.stderr.str()
    assert result.ret == status
    assert text in output
    assert "Traceback" not in output
    assert "conformance/" not in output
