#!/usr/bin/env python3
"""Records the tokens and outputs of transformers, for llama-hub's tests to compare imports with.

    pip install torch transformers
    scripts/transformers_reference.py [NAME...]

Each name is a key of TINY or PUBLISHED, and gives llama-hub/tests/transformers/NAME.json. Without
names, it records the tiny models, which download nothing.
"""

import json
import sys
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as tf
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

Json = dict[str, Any]

OUTPUT = Path(__file__).parent.parent / "llama-hub/tests/transformers"
PROMPT = "The capital of France is Paris, and the capital of Spain is"
QUERY = "Where is Paris?"
TEXTS = [
    PROMPT,
    "f(a , b) ... ok ? I'LL say it's 1234567.89",
    "  two  spaces,   three\tand a tab \n\n\r\nend ",
    "Caf\u00e9 cafe\u0301 Z\u00fcrich \u0130stanbul \ufb01ne \uff21\u00a0b",
    "東京タワー 오늘 भारत Привет 🦙",
    "a\vb a\fb a\x85b a\u200bb a\u2028b",
    f"{'a' * 100} {'a' * 101}, {'é' * 100} {'é' * 101}",
]
SAMPLED_OUTPUTS = 48


def train_bpe(splitter: Any, alphabet: list[str], first: list[str]) -> Json:
    """A vocabulary that starts with `first`, and merges learned from TEXTS."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = splitter
    trainer = trainers.BpeTrainer(
        vocab_size=380, initial_alphabet=alphabet, special_tokens=first, show_progress=False
    )
    tokenizer.train_from_iterator(TEXTS[:4], trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return {"vocab": model["vocab"], "merges": [tuple(pair) for pair in model["merges"]]}


def qwen_tokenizer() -> Any:
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return tf.Qwen2Tokenizer(**train_bpe(splitter, splitter.alphabet(), ["<|endoftext|>"]))


def gemma_tokenizer() -> Any:
    special = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>"]
    first = special + [f"<0x{byte:02X}>" for byte in range(256)]
    splitter = pre_tokenizers.Metaspace(prepend_scheme="never", split=False)
    return tf.GemmaTokenizer(**train_bpe(splitter, [], first), add_bos_token=True)


def word_parts(texts: list[str]) -> list[str]:
    words = " ".join(texts).split()
    parts = {word[at : at + n] for word in words for at in range(len(word)) for n in (1, 3)}
    return sorted(parts)


def unigram_tokenizer() -> Any:
    parts = word_parts(TEXTS[:4])
    parts += ["▁"] + [f"▁{part}" for part in parts[::3]]
    scored = [(part, -1 - zlib.crc32(part.encode()) % 9000 / 1000) for part in parts]
    special = [(token, 0.0) for token in ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]]
    return tf.XLMRobertaTokenizer(vocab=special + scored)


def wordpiece_tokenizer() -> Any:
    parts = word_parts([text.lower() for text in TEXTS[:4]])
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *parts, *(f"##{p}" for p in parts)]
    return tf.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})


ENCODER: Json = {
    "vocab_size": 384,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 128,
}
DECODER = ENCODER | {"num_key_value_heads": 1, "rope_theta": 100.0, "eos_token_id": 0}
GEMMA = DECODER | {
    "model_type": "gemma3_text",
    "num_hidden_layers": 3,
    "head_dim": 32,
    "query_pre_attn_scalar": 64,
    "sliding_window": 4,
    "sliding_window_pattern": 2,
    "rope_local_base_freq": 10.0,
    "eos_token_id": 1,
}
XLM_ROBERTA = ENCODER | {"model_type": "xlm-roberta", "type_vocab_size": 1, "pad_token_id": 1}
ONE_SCORE = {"id2label": {"0": "LABEL_0"}}

# The class, the tokenizer, and config.json in the layout of transformers 4, which most
# repositories have.
TINY: dict[str, tuple[str, Callable[[], Any], Json]] = {
    "smollm3": (
        "SmolLM3ForCausalLM",
        qwen_tokenizer,
        DECODER
        | {"model_type": "smollm3", "num_hidden_layers": 5, "pad_token_id": 0, "bos_token_id": 0},
    ),
    "qwen2": ("Qwen2ForCausalLM", qwen_tokenizer, DECODER | {"model_type": "qwen2"}),
    "qwen3": (
        "Qwen3ForCausalLM",
        qwen_tokenizer,
        DECODER
        | {
            "model_type": "qwen3",
            "head_dim": 64,
            "tie_word_embeddings": True,
            "rope_scaling": {
                "rope_type": "yarn",
                "factor": 4.0,
                "original_max_position_embeddings": 32,
            },
        },
    ),
    "gemma3": ("Gemma3ForCausalLM", gemma_tokenizer, GEMMA | {"final_logit_softcapping": 3.0}),
    "gemma3-with-vision": (
        "Gemma3ForConditionalGeneration",
        gemma_tokenizer,
        {
            "model_type": "gemma3",
            "text_config": GEMMA | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}},
            "mm_tokens_per_image": 4,
            "vision_config": {
                "hidden_size": 8,
                "intermediate_size": 8,
                "num_hidden_layers": 1,
                "num_attention_heads": 1,
                "image_size": 8,
                "patch_size": 4,
            },
        },
    ),
    "xlm-roberta": ("XLMRobertaModel", unigram_tokenizer, XLM_ROBERTA),
    "xlm-roberta-reranker": (
        "XLMRobertaForSequenceClassification",
        unigram_tokenizer,
        XLM_ROBERTA | ONE_SCORE,
    ),
    "bert-reranker": (
        "BertForSequenceClassification",
        wordpiece_tokenizer,
        ENCODER | ONE_SCORE | {"model_type": "bert"},
    ),
}

PUBLISHED = {
    "smollm3-3b": ("SmolLM3ForCausalLM", "HuggingFaceTB/SmolLM3-3B"),
    "multilingual-minilm": (
        "BertModel",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ),
    "xlm-roberta-base": ("XLMRobertaModel", "FacebookAI/xlm-roberta-base"),
    "minilm": ("BertModel", "sentence-transformers/all-MiniLM-L6-v2"),
}


def seeded_values(seed: int, mean: float, shape: list[int]) -> Any:
    """The same as `seeded_values` in llama-hub/tests/hub/transformers.rs."""
    bits = (np.arange(np.prod(shape), dtype=np.uint32) + (seed << 20)) * np.uint32(0x9E3779B1)
    bits = (bits ^ bits >> 15) * np.uint32(0x85EBCA6B)
    return (mean + ((bits >> 24).astype(np.float32) - 128) / 512).reshape(shape)


class Widen(torch.nn.Module):
    """Gives a weight as f32 only while it is used, so that a bf16 model stays half the size."""

    def forward(self, weight: torch.Tensor) -> torch.Tensor:
        return weight.float()


@torch.no_grad()
def run(class_name: str, source: str | Path) -> Json:
    tokenizer = tf.AutoTokenizer.from_pretrained(source)
    model = getattr(tf, class_name).from_pretrained(source, attn_implementation="eager")
    for module in list(model.modules()):
        for name, _ in list(module.named_parameters(recurse=False)):
            torch.nn.utils.parametrize.register_parametrization(module, name, Widen(), unsafe=True)

    record: Json = {
        "transformers": tf.__version__,
        "texts": [[text, tokenizer.encode(text, add_special_tokens=False)] for text in TEXTS],
        "prompt": PROMPT,
    }
    inputs = tokenizer(PROMPT, return_tensors="pt")
    if class_name.endswith("Classification"):
        record |= {"task": "rerank", "query": QUERY}
        output = model(**tokenizer(QUERY, PROMPT, return_tensors="pt")).logits[0]
    elif class_name.endswith("Model"):
        record["task"] = "embed"
        output = torch.nn.functional.normalize(model(**inputs).last_hidden_state.mean(1))[0]
    else:
        record["task"] = "generate"
        output = model(input_ids=inputs.input_ids).logits[0, -1]
    step = max(len(output) // SAMPLED_OUTPUTS, 1)
    indices = sorted({*range(0, len(output), step), int(output.argmax())})
    return record | {"output": [[index, round(float(output[index]), 6)] for index in indices]}


def record_tiny(class_name: str, tokenizer: Callable[[], Any], config: Json, folder: Path) -> Json:
    """transformers lays the checkpoint out. Its weights are then replaced by seeded ones."""

    def read(name: str) -> Any:
        return json.loads((folder / name).read_text())

    config = config | {"architectures": [class_name]}
    (folder / "config.json").write_text(json.dumps(config))
    getattr(tf, class_name)(tf.AutoConfig.from_pretrained(folder)).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    tensors, weights = [], {}
    for seed, (name, values) in enumerate(sorted(load_file(folder / "model.safetensors").items())):
        # Gemma adds one to the weights of its norms.
        is_scale = name.lower().endswith("norm.weight") and "Gemma" not in class_name
        tensors.append([name, float(is_scale), list(values.shape)])
        weights[name] = seeded_values(seed, float(is_scale), list(values.shape))
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return run(class_name, folder) | {
        "configs": [config, read("config.json")],
        "files": {name: read(name) for name in ["tokenizer.json", "tokenizer_config.json"]},
        "tensors": tensors,
    }


def main() -> None:
    for name in sys.argv[1:] or TINY:
        if name in PUBLISHED:
            record = run(*PUBLISHED[name]) | {"repository": PUBLISHED[name][1]}
        else:
            with tempfile.TemporaryDirectory() as folder:
                record = record_tiny(*TINY[name], Path(folder))
        lines = [
            f'"{key}":{json.dumps(value, separators=(",", ":"))}' for key, value in record.items()
        ]
        (OUTPUT / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
