"""Writes gpt2_reference.json: what Hugging Face transformers gives for the prompts below.

It needs torch and transformers, and the models that scripts/get-gpt2 downloads.
"""

import json
from pathlib import Path

import torch
import transformers

HERE = Path(__file__).resolve().parent
MODELS = HERE.parents[1] / ".cache" / "models"
NEW_TOKENS = 32

# The tests continue only the first, unless they are asked for all.
PROMPTS = [
    "東京は日本の首都で、日本の",
    "The café owner told reporters that he",
    "Once upon a time, there was a",
    "def fibonacci(n):\n    if n < 2:\n        return",
    "In 1969, 3.5 million people didn't know that they'd been told, \"We",
    "Привет, как дела? Сегодня",
    "I love pizza 🍕🍕 and",
    "¿Dónde está la biblioteca? Está",
    "The end.<|endoftext|>Scientists have found",
    (
        "A graphics processor runs thousands of threads at once, but the program that feeds it "
        "runs on the host, and every launch costs a few microseconds there. When the kernels are "
        "short, the most important thing is"
    ),
]

# These are only tokenised.
TEXTS = [
    "",
    "  two  spaces   three\t\ttabs \n\n\r\n end  ",
    "I'll I'LL we've 'tis 's'd ''m don\u2019t",
    "a\u00a0b \u2003c\u3000\u3000d\u0085e \u180e\u180ef\u200bg \u2028h \x1c\x1di",
    (
        "e\u0301 \u0928\u092e\u0938\u094d\u0924\u0947 \u0645\u0631\u062d\u0628\u0627"
        " \u00bd\u2167\u0663"
    ),
    "\U0001f469\u200d\U0001f467 \ufeff\x00\x7f\u00ad\U0010ffff",
    "a" * 67 + " " + "=" * 131 + "1234567890" * 3,
    " <|endoftext|> <|endoftext|><|endoftext|><|endoftext",
]


def continuations(name: str) -> list[dict[str, object]]:
    """Each prompt with its tokens, and the tokens and text that greedy decoding adds."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODELS / name)
    model = transformers.AutoModelForCausalLM.from_pretrained(MODELS / name, dtype=torch.float32)
    cases: list[dict[str, object]] = []
    for prompt in PROMPTS:
        given = tokenizer(prompt, return_tensors="pt")
        ids = given.input_ids[0].tolist()
        output = model.generate(**given, do_sample=False, max_new_tokens=NEW_TOKENS)
        new = output[0, len(ids) :].tolist()
        text = tokenizer.decode(new, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        cases.append({"prompt": prompt, "tokens": ids, "new_tokens": new, "new_text": text})
    return cases


def main() -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODELS / "distilgpt2")
    sections: dict[str, list[dict[str, object]]] = {
        "made_with": [{"transformers": transformers.__version__, "torch": torch.__version__}],
        "texts": [{"prompt": text, "tokens": tokenizer.encode(text)} for text in TEXTS],
        "distilgpt2": continuations("distilgpt2"),
        "gpt2": continuations("gpt2"),
    }
    # A line for each case.
    parts = [
        f'"{name}": [\n' + ",\n".join(json.dumps(case) for case in cases) + "\n]"
        for name, cases in sections.items()
    ]
    (HERE / "gpt2_reference.json").write_text("{\n" + ",\n".join(parts) + "\n}\n", encoding="ascii")


if __name__ == "__main__":
    main()
