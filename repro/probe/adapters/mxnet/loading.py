"""Imports MXNet in the parent, and notes which engine it says that it started."""

from __future__ import annotations

import os
import re
import sys

announced = {"engine": "default"}
MAX_LOG_BYTES = 60000


def load_mxnet() -> None:
    os.environ["MXNET_ENABLE_CYTHON"] = "0"  # compiled bindings cannot be hooked
    reader, writer = os.pipe()
    stderr = os.dup(2)
    os.dup2(writer, 2)
    try:
        import mxnet as mx

        mx.nd.waitall()
    finally:
        os.dup2(stderr, 2)
        for descriptor in (writer, stderr):
            os.close(descriptor)
        log = os.read(reader, MAX_LOG_BYTES).decode(errors="replace")
        os.close(reader)
        sys.stderr.write(log)
    announced.update(("engine", name) for name in re.findall(r"using engine: (\w+)", log))
