"""Fetch a SmolLM2 model from Hugging Face, and write it as an 8-bit GGUF file.

Usage: convert.py OWNER/NAME OUT.gguf

llama.cpp's own converter takes any model, but needs PyTorch and a checkout of llama.cpp.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Weights = NDArray[np.float32]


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


def add_tokenizer(out: gguf.GGUFWriter, path: str) -> None:
    tokenizer = json.loads(Path(path).read_bytes())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.__getitem__)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    out.add_bos_token_id(ids["<|im_start|>"])
    out.add_eos_token_id(ids["<|im_end|>"])
    out.add_add_bos_token(False)


def convert(repo: str, target: Path) -> None:
    config = json.loads(Path(hf_hub_download(repo, "config.json")).read_bytes())
    partial = target.with_suffix(".partial")
    out = gguf.GGUFWriter(partial, "llama")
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
    add_tokenizer(out, hf_hub_download(repo, "tokenizer.json"))

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in read_tensors(hf_hub_download(repo, "model.safetensors")):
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
