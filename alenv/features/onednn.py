"""Runs a transformer's matrix products on the CPU with the oneDNN library bundled in torch.

Torch dispatches float32 products to Intel's MKL, which runs at half speed on AMD's processors with
AVX-512. oneDNN uses those instructions, and applies the activation in the same pass. The
arithmetic is still float32, so the features are the same up to rounding.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from llvmlite.binding import get_host_cpu_name
from transformers.integrations.sdpa_attention import sdpa_attention_forward

_GELU_APPROXIMATIONS = {
    "GELUActivation": "none",
    "GELUTanh": "tanh",
}  # by the class in transformers
_MIN_TOKEN_COUNT = 256  # with fewer, a call for each head costs more than it saves


def is_faster_than_mkl() -> bool:
    """Return True on AMD processors with AVX-512. With AVX2 alone, MKL is already at peak speed."""
    is_amd = get_host_cpu_name().startswith("znver")
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return is_amd and has_avx512 and torch.backends.mkldnn.is_available()


def apply_onednn(network: Any) -> None:
    """Replace the linear layers and the attention of `network` by oneDNN calls, in place."""
    _set_mmap_threshold()
    for module in network.modules():
        if isinstance(module, torch.nn.Linear):
            module.forward = partial(_compute_linear, weight=module.weight, bias=module.bias)
    for mlp in [module for module in network.modules() if hasattr(module, "fc1")]:
        _apply_gelu_fusion(mlp)
    transformers.AttentionInterface.register("onednn", _compute_attention)
    network.set_attn_implementation("onednn")


def _set_mmap_threshold() -> None:
    """Stop glibc from unmapping freed activations, which each layer would then fault in again.

    glibc raises its mmap threshold to the size of the largest freed block, up to 32 MiB.
    """
    np.empty(31 << 20, np.uint8)


def _apply_gelu_fusion(mlp: Any) -> None:
    for name, child in mlp.named_children():
        if approximation := _GELU_APPROXIMATIONS.get(type(child).__name__):
            mlp.fc1.forward = partial(mlp.fc1.forward, gelu=approximation)
            setattr(mlp, name, torch.nn.Identity())


def _compute_linear(inputs: Any, weight: Any, bias: Any = None, gelu: str = "") -> Any:
    """Compute `inputs @ weight.T + bias`, followed by GELU if `gelu` names an approximation."""
    activation = "gelu" if gelu else "none"
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, activation, [], gelu)


def _compute_attention(
    module: Any, queries: Any, keys: Any, values: Any, mask: Any, **options: Any
) -> Any:
    """Map [images, heads, tokens, width] to [images, tokens, heads, width]."""
    images, heads, tokens, width = queries.shape
    if tokens < _MIN_TOKEN_COUNT or mask is not None:
        return sdpa_attention_forward(module, queries, keys, values, mask, **options)
    queries = queries * (options.get("scaling") or width**-0.5)
    attended = torch.empty(images, tokens, heads, width)
    for image, head in np.ndindex(images, heads):
        weights = _compute_linear(queries[image, head], keys[image, head].contiguous()).softmax(
            dim=-1
        )
        attended[image, :, head] = _compute_linear(weights, values[image, head].T.contiguous())
    return attended, None
