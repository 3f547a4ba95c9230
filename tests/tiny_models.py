"""Checkpoints with random weights, small enough to export in seconds."""

import string

import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from kinodex.models import DEFAULT_CAPTIONER, cache, checkpoints, export_process

LAYERS = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 1, "num_attention_heads": 2}
CONFIGS = {"clip": transformers.CLIPConfig, "siglip": transformers.SiglipConfig, "siglip2": transformers.Siglip2Config}


def save(kind, folder, layers=1, *, sees_places=False, text_shape=None):
    """With `sees_places`, where a patch lies counts as much as what it shows."""
    import torch

    tokens = ["<pad>", "<unk>", *string.ascii_lowercase, "<end>"]
    end = len(tokens) - 1
    letters = Tokenizer(models.BPE({token: number for number, token in enumerate(tokens)}, [], unk_token="<unk>"))
    letters.pre_tokenizer = pre_tokenizers.Whitespace()
    letters.post_processor = processors.TemplateProcessing(single="$A <end>", special_tokens=[("<end>", end)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=letters, pad_token="<pad>").save_pretrained(folder)
    text = {"vocab_size": len(tokens), "max_position_embeddings": 48, "eos_token_id": end, "bos_token_id": 1}
    vision = {"patch_size": 16} | ({"num_patches": 16} if kind == "siglip2" else {"image_size": 64})
    text |= text_shape or {}
    extra = {"projection_dim": 32} if kind == "clip" else {}
    torch.manual_seed(0)
    config = CONFIGS[kind](
        text_config=LAYERS | text, vision_config=LAYERS | vision | {"num_hidden_layers": layers}, **extra
    )
    model = transformers.AutoModel.from_config(config)
    model.logit_scale.data.fill_(2.5)
    if sees_places:
        model.vision_model.embeddings.position_embedding.weight.data *= 8
    model.save_pretrained(folder)
    processor = transformers.CLIPImageProcessorPil if kind == "clip" else transformers.SiglipImageProcessorPil
    processor().save_pretrained(folder)
    return str(folder)


def save_captioner(folder):
    """The default captioner's architecture, tokenizer and chat template."""
    import torch

    real = checkpoints.fetch(DEFAULT_CAPTIONER, "captioner")
    processor = transformers.AutoProcessor.from_pretrained(real, image_seq_len=1, max_image_size={"longest_edge": 64})
    processor.save_pretrained(folder)
    text = {"model_type": "llama", "vocab_size": len(processor.tokenizer), "pad_token_id": 2}
    config = transformers.Idefics3Config(
        text_config=LAYERS | text,
        vision_config=LAYERS | {"image_size": 64, "patch_size": 16},
        scale_factor=4,
        image_token_id=processor.image_token_id,
        pad_token_id=2,
    )
    torch.manual_seed(0)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    return str(folder)


def export_in_this_process(monkeypatch):
    """Spares each export the seconds that a new process takes to import torch."""
    monkeypatch.setattr(cache, "_run_export", lambda _, arguments, __: export_process.export(*arguments))
