"""Fetch a SmolLM2 or SmolLM3 model from Hugging Face, and write it as an 8-bit GGUF file.

Usage: convert.py OWNER/NAME OUT.gguf

llama.cpp's own converter takes any model, but needs PyTorch and a checkout of llama.cpp.
"""

import json
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from numpy.typing import NDArray

Weights = NDArray[np.float32]

# For each model type, llama.cpp's names for its architecture and its pre-tokenizer.
FAMILIES: dict[str, tuple[str, str]] = {"llama": ("llama", "smollm"), "smollm3": ("smollm3", "smaug-bpe")}


def weight_files(repo: str) -> list[str]:
    """Download the weights. A large model has several files, and an index of them."""
    try:
        index = json.loads(Path(hf_hub_download(repo, "model.safetensors.index.json")).read_bytes())
    except EntryNotFoundError:
        return [hf_hub_download(repo, "model.safetensors")]
    return [hf_hub_download(repo, name) for name in sorted(set(index["weight_map"].values()))]


def read_tensors(path: str) -> Iterator[tuple[str, Weights]]:
    """Read safetensors by hand, since NumPy has no bfloat16: it is the top half of a float32."""
    data = np.memmap(path, dtype=np.uint8, mode="r")
    start = 8 + int(data[:8].view("<u8")[0])
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name == "__metadata__":
            continue
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}, and only BF16 is read")
        begin, end = entry["data_offsets"]
        halves = data[start + begin : start + end].view("<u2")
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def interleave(weights: Weights, heads: int) -> Weights:
    """Transformers rotates the two halves of a head, and llama.cpp its neighbouring rows."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_tokenizer(out: gguf.GGUFWriter, path: str, pre_tokenizer: str) -> None:
    tokenizer = json.loads(Path(path).read_bytes())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    kinds: dict[str, gguf.TokenType] = {}
    for token in tokenizer["added_tokens"]:
        ids[token["content"]] = token["id"]
        kinds[token["content"]] = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    tokens = sorted(ids, key=ids.__getitem__)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre(pre_tokenizer)
    out.add_token_list(tokens)
    out.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    out.add_bos_token_id(ids["<|im_start|>"])
    out.add_eos_token_id(ids["<|im_end|>"])
    out.add_add_bos_token(False)


def convert(repo: str, target: Path) -> None:
    config = json.loads(Path(hf_hub_download(repo, "config.json")).read_bytes())
    if config["model_type"] not in FAMILIES:
        sys.exit(f"{repo} is a {config['model_type']} model, and only {' and '.join(FAMILIES)} are converted")
    architecture, pre_tokenizer = FAMILIES[config["model_type"]]
    partial = target.with_suffix(".partial")
    out = gguf.GGUFWriter(partial, architecture)
    out.add_name(repo)
    out.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    out.add_quantization_version(gguf.GGML_QUANT_VERSION)
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_tokenizer(out, hf_hub_download(repo, "tokenizer.json"), pre_tokenizer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in chain.from_iterable(map(read_tensors, weight_files(repo))):
        if name.endswith("q_proj.weight"):
            weights = interleave(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = interleave(weights, config["num_key_value_heads"])
        known = names.get_name(name, try_suffixes=(".weight",))
        if known is None:
            sys.exit(f"{repo} is not a Llama model: it has the tensor {name}")
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        out.add_tensor(known, gguf.quantize(weights, kind), raw_dtype=kind)

    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    partial.replace(target)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(sys.argv[1], Path(sys.argv[2]))
