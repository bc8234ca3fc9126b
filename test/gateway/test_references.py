"""The baselines and reference pages say what the code does."""

import references


def test_no_generated_file_has_drifted():
    drifted = [name for name, text in references.generated().items() if (references.ROOT / name).read_text() != text]
    assert not drifted, "Run `python scripts/references.py`."


def test_no_error_code_or_setting_has_disappeared():
    assert references.vanished() == []
