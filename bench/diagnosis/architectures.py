"""Many architectures, cut to a few layers, each with one step of training."""

from __future__ import annotations

import importlib
from typing import Any

from networks import load_resnet18, torch, transformers

LAYERS = 3
TRAINED_TENSORS = 30
LARGEST_TRAINED = 1 << 22

_TEXT = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 1000}
_GATED = _TEXT | {"intermediate_size": 344, "num_key_value_heads": 2, "head_dim": 32}
_BART = {"d_model": 128, "encoder_layers": 1, "decoder_layers": 1, "vocab_size": 1000}

# A pretrained model's name, or the settings of one with random weights.
TUNING: dict[str, Any] = {"gpt2": "distilbert/distilgpt2", "resnet": "timm/resnet18.a1_in1k"}
HELD_OUT: dict[str, Any] = {
    "bert": "sentence-transformers/all-MiniLM-L6-v2",
    "dinov2": "facebook/dinov2-small",
    "distilbert": "distilbert/distilbert-base-uncased",
    "llama": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
    "roberta": "FacebookAI/roberta-base",
    "t5": "google/flan-t5-small",
    "vit": "google/vit-base-patch16-224",
    "wav2vec2": "facebook/wav2vec2-base-960h",
    "whisper": "openai/whisper-tiny",
    "bart": _BART | {"encoder_ffn_dim": 256, "decoder_ffn_dim": 256},
    "bloom": _TEXT,
    "convnext": {"hidden_sizes": [16, 32, 64, 128], "depths": [1, 1, 2, 1]},
    "deberta-v2": _TEXT | {"intermediate_size": 256, "relative_attention": True},
    "gemma2": _GATED,
    "gpt_neox": _TEXT | {"intermediate_size": 256},
    "mamba": {"hidden_size": 64, "num_hidden_layers": 1, "vocab_size": 1000},
    "mixtral": _GATED | {"num_local_experts": 4},
    "mobilenet_v2": {"depth_multiplier": 0.35},
    "qwen3": _GATED,
    "regnet": {"depths": [1, 1, 2, 1], "hidden_sizes": [64, 64, 128, 128]},
    "swin": {"embed_dim": 24, "window_size": 2, "depths": [2, 2], "num_heads": [3, 6]},
}


def load(kind: str, source: Any) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    if not isinstance(source, str):
        return transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **source))
    if source.startswith("timm/"):
        return load_resnet18(source)
    model = transformers.AutoModel.from_pretrained(source, num_hidden_layers=LAYERS).float()
    if kind == "whisper":  # One second of sound, where it takes thirty.
        positions = model.encoder.embed_positions
        positions.weight.data = positions.weight.data[:50]
        positions.num_embeddings = model.config.max_source_positions = 50
    return model


def _tokens(model: Any, source: Any) -> Any:
    if not isinstance(source, str):
        return torch.randint(3, 1000, (2, 24))
    text = importlib.import_module("pydoc_data.topics").topics["execmodel"][200:600]
    ids = transformers.AutoTokenizer.from_pretrained(source)(text, return_tensors="pt").input_ids
    return ids[0, :48].view(2, 24)


def inputs_for(model: Any, source: Any) -> dict[str, Any]:
    name = model.main_input_name
    if name == "pixel_values":
        is_vit = model.config.model_type == "vit"
        return {name: torch.randn(2, 3, 64, 64)} | (
            {"interpolate_pos_encoding": True} if is_vit else {}
        )
    if name == "input_values":
        return {name: torch.randn(1, 8000)}
    tokens = _tokens(model, source)
    given = {"decoder_input_ids": tokens[:, :12]} if model.config.is_encoder_decoder else {}
    if name == "input_features":
        return given | {name: torch.randn(2, 80, 100)}
    mask = torch.ones_like(tokens)
    mask[1, -5:] = 0
    return given | {name: tokens, "attention_mask": mask}


def train_once(model: Any, given: dict[str, Any]) -> None:
    """Large tables are frozen, and the optimizer takes some tensors only, to save time."""
    trained = [
        p
        for p in model.parameters()
        if p.requires_grad_(p.numel() <= LARGEST_TRAINED).requires_grad
    ]
    optimizer = torch.optim.AdamW(trained[:: 1 + len(trained) // TRAINED_TENSORS], eps=1e-4)
    given = {
        key: value.to(model.dtype)
        if torch.is_tensor(value) and value.is_floating_point()
        else value
        for key, value in given.items()
    }
    hidden = model.train()(**given).last_hidden_state.float()
    (hidden * torch.randn_like(hidden)).sum().div(hidden.numel() ** 0.5).backward()
    optimizer.step()
