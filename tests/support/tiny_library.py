"""A repository with one small package, whose `total` has a fault that a change can fix."""

BROKEN = "import numpy as np\n\n\ndef total(values):\n    return np.cumsum(values, dtype='float16')[-1]\n"
FIXED = BROKEN.replace("float16", "float64")
FILES = {"python/tiny/__init__.py": "from tiny.sums import total\n", "python/tiny/sums.py": BROKEN, "README.md": "Tiny"}
SCRIPT = "import numpy as np\nimport tiny\nassert tiny.total(np.ones(4096)) == 4096"
TEST = "import numpy as np\nimport tiny\n\n\ndef test_long_sum():\n    assert tiny.total(np.ones(4096)) == 4096\n"
