import pytest

from bot.signature import is_authentic

# The example in GitHub's documentation.
SECRET = "It's a Secret to Everybody"
SIGNATURE = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"


def test_the_published_example_passes_and_another_body_does_not():
    assert is_authentic(b"Hello, World!", SIGNATURE, SECRET)
    assert not is_authentic(b"Hello, World?", SIGNATURE, SECRET)


@pytest.mark.parametrize("signature", [None, "", "sha256=", SIGNATURE[7:], SIGNATURE[:-1], "sha256=é\ud800"])
def test_a_missing_or_misshapen_signature_fails(signature):
    assert not is_authentic(b"Hello, World!", signature, SECRET)
