"""Pretrained towers, and which runtime and precision runs them."""

import os

# These libraries report usage unless told otherwise before their import.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
