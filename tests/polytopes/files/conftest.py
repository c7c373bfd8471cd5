import pytest


@pytest.fixture
def file(tmp_path):
    """Write text, byte for byte, to a file of this name."""

    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return write
