"""The baselines and reference pages say what the code does."""

import pytest
import references

# They import every module, and so discord.py.
pytestmark = pytest.mark.filterwarnings("ignore:.audioop. is deprecated:DeprecationWarning")


def test_no_generated_file_has_drifted():
    drifted = [name for name, text in references.generated().items() if (references.ROOT / name).read_text() != text]
    assert not drifted, "Run `python scripts/references.py`."


def test_no_error_code_or_setting_has_disappeared():
    assert references.vanished() == []


def test_each_code_has_one_meaning():
    codes = [code.code for code in references.error_codes()]
    assert len(codes) == len(set(codes))
