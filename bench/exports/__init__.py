"""Models as their own packages export them, which nobody tuned Karat for.

Each module has RECIPES. A recipe writes a model to the path that it is given, and returns inputs.
"""

import os

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false")
