"""Pretrained towers, and which runtime and precision runs them."""

import os

# These libraries report usage unless told otherwise before their import.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
DEFAULT_CAPTIONER = "HuggingFaceTB/SmolVLM-256M-Instruct"
DEFAULT_SPEECH_MODEL = "openai/whisper-base"

PROMPTS = {
    "objects": ("Name the objects in this image in one sentence.", 28, 1),
    "actions": ("Describe the objects, the actions and the setting of this image in one sentence.", 32, 1),
    "plain": ("Describe this image.", 48, None),
}
"""NarVid's three kinds of prompt, each with the most tokens and sentences that are kept of its answer."""
DEFAULT_PROMPT = "actions"
