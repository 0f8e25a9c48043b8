"""Locating, hashing and loading pretrained networks."""

import hashlib
import os
from functools import partial
from pathlib import Path
from typing import Any

from alenv.errors import AlenvError, NotPreparedError, import_extra
from alenv.utils.files import hash_file, hash_json, read_json

DINOV2 = "facebook/dinov2-small"
SIGLIP = "google/siglip-base-patch16-224"
REVISIONS = {
    DINOV2: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    SIGLIP: "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
}
_MODEL_FILES = ["config.json", "model.safetensors"]
_TOKENIZER_FILES = ["tokenizer_config.json", "tokenizer.json", "spiece.model"]
_PINNED_FILES = {DINOV2: _MODEL_FILES, SIGLIP: _MODEL_FILES + _TOKENIZER_FILES}
# Config keys that change a network's output without changing its weights.
_ARCHITECTURE_KEYS = ("model_type", "num_hidden_layers", "num_attention_heads", "hidden_act")


def resolve_model_directory(model: str) -> Path:
    """Return the local directory of a model, downloading it if necessary.

    Args:
        model: A directory, or a name on the Hugging Face hub.

    Raises:
        NotPreparedError: If `model` is not a directory and the download fails.
    """
    if model not in REVISIONS and Path(model).expanduser().is_dir():
        return Path(model).expanduser()
    hub = import_extra("huggingface_hub", "dinov2")
    try:
        if model not in REVISIONS:
            return Path(hub.snapshot_download(model, allow_patterns=["*.json", "*.safetensors"]))
        # A cached file of a pinned revision needs no network request.
        download_file = partial(hub.hf_hub_download, model, revision=REVISIONS[model])
        return Path(os.path.commonpath(list(map(download_file, _PINNED_FILES[model]))))
    except Exception as error:  # the hub's HTTP and transfer libraries share no base class
        cause = str(error).strip().partition("\n")[0][:200]
        raise NotPreparedError(
            f"The model {model} is not a directory, and its download failed "
            f"({type(error).__name__}: {cause}). Check the name, the connection and the free disk "
            "space, and run the command again."
        ) from error


def read_model_config(directory: Path) -> dict[str, Any]:
    """Parse the `config.json` of a model directory.

    Raises:
        AlenvError: If the file is missing or malformed.
    """
    if not (directory / "config.json").is_file():
        raise AlenvError(f"{directory} has no config.json. Save the model with `save_pretrained`.")
    return read_json(directory / "config.json")


def hash_weights(directory: Path) -> str:
    """Hash a model's tensors and architecture, independently of their location and tensor names.

    Raises:
        AlenvError: If `directory` has no weights file, or a corrupt one.
    """
    safetensors = import_extra("safetensors", "dinov2")
    config = read_model_config(directory)
    try:
        tensor_hashes = [
            hashlib.sha256(tensor["data"]).hexdigest()
            for path in directory.glob("*.safetensors")
            for _, tensor in safetensors.deserialize(path.read_bytes())
        ] or [hash_file(path) for path in directory.glob("pytorch_model*.bin")]
    except safetensors.SafetensorError as error:
        raise AlenvError(
            f"The weights in {directory} are corrupt ({error}). Replace them."
        ) from error
    if not tensor_hashes:
        raise AlenvError(f"{directory} has no weights file. Save the model with `save_pretrained`.")
    return hash_json([sorted(tensor_hashes), [config.get(key) for key in _ARCHITECTURE_KEYS]])


def load_network(directory: Path, device: str) -> Any:
    """Load a transformers model for inference in float32.

    Args:
        directory: A directory written by `save_pretrained`.
        device: A torch device, such as "cpu" or "cuda".

    Raises:
        AlenvError: If loading fails, or the checkpoint lacks weights, which transformers would
            initialize randomly.
    """
    torch, transformers = import_extra("torch", "dinov2"), import_extra("transformers", "dinov2")
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    try:
        network, loading_info = transformers.AutoModel.from_pretrained(
            directory, output_loading_info=True
        )
    except (OSError, RuntimeError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise AlenvError(f"Could not load the model in {directory}: {cause}") from error
    # A ViT's pooler does not affect the tokens, and most checkpoints omit it.
    missing_keys = sorted(k for k in loading_info["missing_keys"] if not k.startswith("pooler."))
    if missing_keys:
        raise AlenvError(
            f"The model in {directory} lacks {len(missing_keys)} weight tensors, such as "
            f"{missing_keys[0]}; expected a complete checkpoint."
        )
    network = network.to(device, torch.float32).eval().requires_grad_(False)
    from alenv.features import onednn  # imports torch, which is an optional dependency

    if device == "cpu" and onednn.is_faster_than_mkl():
        onednn.apply_onednn(network)
    return network
