"""Real architectures, their inputs, and the outputs of their leaf modules."""

from __future__ import annotations

import copy
import importlib
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

torch: Any = importlib.import_module("torch")
transformers: Any = importlib.import_module("transformers")

WORDS = 24
Hook = Callable[[int, str, Any], Any]


@dataclass(frozen=True)
class Network:
    name: str
    group: str
    pretrained: str | None = None
    kind: str | None = None  # For one with random weights.
    settings: dict[str, Any] | None = None
    image_size: int = 0


# docs/accuracy.md says which rules each group has shaped.
GROUPS = ("held-out", "tuning", "hard")
SMALL = {"hidden_size": 256, "num_hidden_layers": 8, "num_attention_heads": 8}
QWEN = {"intermediate_size": 688, "num_key_value_heads": 4, "vocab_size": 2000, "head_dim": 32}
NETWORKS = [
    Network("DistilGPT-2", "tuning", "distilbert/distilgpt2"),
    Network("DINOv2-S", "tuning", "facebook/dinov2-small", image_size=84),
    Network("MiniLM-L6", "tuning", "sentence-transformers/all-MiniLM-L6-v2"),
    Network("ResNet-50", "tuning", "microsoft/resnet-50", image_size=128),
    Network("Llama, random", "tuning", None, "llama", {**SMALL, "intermediate_size": 688}),
    Network(
        "ConvNeXt, random", "tuning", None, "convnext", {"hidden_sizes": [32, 64, 128, 256]}, 128
    ),
    Network("DistilBERT", "tuning", "distilbert/distilbert-base-uncased"),
    Network("T5-small encoder", "tuning", "google-t5/t5-small"),
    Network("MPNet", "held-out", "sentence-transformers/all-mpnet-base-v2"),
    Network("RoBERTa", "held-out", "FacebookAI/roberta-base"),
    Network("E5-small", "held-out", "intfloat/e5-small-v2"),
    Network("ResNet-18", "held-out", "timm/resnet18.a1_in1k", image_size=128),
    Network("Swin, random", "held-out", None, "swin", {"embed_dim": 48, "window_size": 4}, 128),
    Network("RegNet, random", "held-out", None, "regnet", {"depths": [1, 2, 4, 2]}, 96),
    Network("BERT multilingual", "hard", "google-bert/bert-base-multilingual-cased"),
    Network("BART-large", "hard", "facebook/bart-large-mnli"),
    Network("ViT-base", "hard", "google/vit-base-patch16-224", image_size=224),
    Network("Qwen3, random", "hard", None, "qwen3", SMALL | QWEN),
]


def load_resnet18(repository: str) -> Any:
    """Transformers has the architecture, with its parameters in the order of timm's."""
    hub: Any = importlib.import_module("huggingface_hub")
    stored = importlib.import_module("safetensors.torch").load_file(
        hub.hf_hub_download(repository, "model.safetensors")
    )
    sizes = {"depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512], "layer_type": "basic"}
    model = transformers.ResNetModel(transformers.ResNetConfig(**sizes))
    renamed = {}
    for key in model.state_dict():
        *path, part, leaf = key.split(".")
        is_convolution = part == "convolution"
        if path[0] == "embedder":
            old = "conv1" if is_convolution else "bn1"
        elif path[-1] == "shortcut":
            old = f"layer{int(path[2]) + 1}.{path[4]}.downsample.{0 if is_convolution else 1}"
        else:
            old = f"layer{int(path[2]) + 1}.{path[4]}.{'conv' if is_convolution else 'bn'}"
            old += str(int(path[-1]) + 1)
        renamed[key] = stored[f"{old}.{leaf}"]
    model.load_state_dict(renamed)
    return model


class WideSums(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Multiplies matrices as accelerators do: in f32, rounding once. On a CPU it is also faster."""

    FUNCTIONS = (torch.nn.functional.linear, torch.addmm, torch.conv2d)

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function not in self.FUNCTIONS:
            return function(*args, **kwargs or {})
        wide = [each.float() if isinstance(each, torch.Tensor) else each for each in args]
        return function(*wide, **kwargs or {}).to(args[0].dtype)


class Subject:
    """One network in f32, bf16 and f16."""

    def __init__(self, network: Network) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        torch.manual_seed(0)
        self.network, name = network, network.pretrained
        if name is None:
            config = transformers.AutoConfig.for_model(network.kind, **network.settings or {})
            model = transformers.AutoModel.from_config(config)
        elif name.startswith("timm/"):
            model = load_resnet18(name)
        else:
            loader = transformers.T5EncoderModel if "t5" in name else transformers.AutoModel
            model = loader.from_pretrained(name)
        self.models = {"f32": model.float().eval()}
        self.tokenizer = None
        if name is not None and network.image_size == 0:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        if name is None and network.image_size > 0:
            # Batch norms need statistics, or the values die away with depth.
            with torch.no_grad():
                for seed in range(30):
                    model.train()(self._image(-1 - seed, 2))
            model.eval()
        for dtype, kind in ("bf16", torch.bfloat16), ("f16", torch.float16):
            self.models[dtype] = copy.deepcopy(model).to(kind)

    def _image(self, seed: int, batch: int = 1) -> Any:
        """Noise whose spectrum falls off as that of photographs does."""
        size, generator = self.network.image_size, torch.Generator().manual_seed(seed)
        frequency = torch.fft.fftfreq(size)
        falloff = (frequency[:, None] ** 2 + frequency**2).sqrt().clamp(min=1 / size)
        noise = torch.randn(batch, 4, size, size, generator=generator)
        planes = torch.fft.ifft2(torch.fft.fft2(noise) / falloff).real
        image = planes[:, :1] + 0.4 * planes[:, 1:]
        return (image - image.mean()) / image.std()

    def input(self, seed: int) -> Any:
        if self.network.image_size > 0:
            return self._image(seed)
        if self.tokenizer is None:
            return torch.randint(1000, (1, 32), generator=torch.Generator().manual_seed(seed))
        words = importlib.import_module("pydoc_data.topics").topics["execmodel"].split()[20:]
        start = random.Random(seed).randrange(len(words) - WORDS)
        return self.tokenizer(" ".join(words[start : start + WORDS]), return_tensors="pt").input_ids

    def run(self, dtype: str, given: Any, hook: Hook) -> None:
        """Passes each leaf module's output through `hook`, with its number and its name."""
        model, count = self.models[dtype], 0

        def see(name: str, inputs: Any, output: Any) -> Any:
            nonlocal count
            is_tensor = isinstance(output, torch.Tensor) and output.is_floating_point()
            if not is_tensor or (inputs and output is inputs[0] and "drop" in name.lower()):
                return output
            count += 1
            return hook(count - 1, name, output)

        handles = [
            module.register_forward_hook(lambda _, i, o, name=name: see(name, i, o))
            for name, module in model.named_modules()
            if not list(module.children())
        ]
        try:
            with torch.no_grad(), WideSums():
                model(given.to(model.dtype) if given.is_floating_point() else given)
        finally:
            for handle in handles:
                handle.remove()
