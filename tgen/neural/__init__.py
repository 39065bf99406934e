"""Networks, training, inference, and applying a height change to chunks."""

import os

# Once imported, ONNX Runtime reports to its maker, from a thread that hangs a forked child's exit.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
