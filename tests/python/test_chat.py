"""tern-chat on a tiny random model, beside transformers. Its tokens are bytes, so that characters
are split between them."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers

import tern
from tern.chat import ChatError
from tern.chat.text import Codec

pytestmark = pytest.mark.skipif(
    not (Path(tern.__file__).parent / "chat/tern-lm").exists(), reason="built without Jansson"
)

TEMPLATE = """{{ bos_token }}
{% for message in messages %}
    {% if message.content == 'no' %}{{ raise_exception('not that') }}{% endif %}
<|start|>{{ message.role }}
{% generation %}{{ message.content }}{% endgeneration %}<|end|>
{% endfor %}
{% if add_generation_prompt %}<|start|>assistant
{% endif %}"""
SPECIAL = ["<|begin|>", "<|start|>", "<|end|>"]
COMMAND = [sys.executable, "-m", "tern.chat"]
GREEDY = "--temperature", "0", "--max-new-tokens", "24"


def save_tokenizer(folder, tokenizer):
    tokenizer.add_special_tokens(SPECIAL)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token=SPECIAL[0],
        eos_token=SPECIAL[2],
        chat_template=TEMPLATE,
    ).save_pretrained(folder)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder, level = tmp_path_factory.mktemp("model"), tokenizers.pre_tokenizers.ByteLevel
    vocabulary = {letter: id for id, letter in enumerate(sorted(level.alphabet()))}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = level(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    save_tokenizer(folder, tokenizer)
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=264,  # past the tokenizer's, as many are
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=1,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=256,
        initializer_range=0.2,
        bos_token_id=256,
        eos_token_id=258,
    )
    model = transformers.LlamaForCausalLM(config)
    model.generation_config.update(do_sample=True, temperature=2.0)
    model.save_pretrained(folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return Path(shutil.copytree(original, tmp_path / "model"))


def chat(*arguments, input="", status=0):
    done = subprocess.run([*COMMAND, *arguments], input=input.encode(), capture_output=True)
    assert done.returncode == status and b"Traceback" not in done.stderr, done.stderr
    return done.stdout.decode(), done.stderr.decode()


def user(text):
    return {"role": "user", "content": text}


def expected_answers(folder, lines):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model, messages = transformers.AutoModelForCausalLM.from_pretrained(folder), []
    for line in lines:
        messages.append(user(line))
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        whole = model.generate(**prompt, do_sample=False, max_new_tokens=24)
        text = tokenizer.decode(whole[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True)
        messages.append({"role": "assistant", "content": text})
    return "".join(f"{message['content']}\n" for message in messages[1::2])


def test_a_greedy_conversation_is_transformers(folder):
    lines = ["Où est {{ 1 + 1 }}?", "北极"]
    text, remarks = chat(folder, *GREEDY, input="\ufeff" + "\r\n\r\n".join(lines))
    assert text == expected_answers(folder, lines)
    assert remarks.count("tokens/s") == 2
    assert chat(folder, lines[0], *GREEDY)[0] == expected_answers(folder, lines[:1])


def test_it_samples_as_the_model_says(folder):
    def answer(*options):
        return chat(folder, "Hi", "--max-new-tokens", "24", *options)[0]

    assert answer() != answer()
    assert answer("--seed", "1") == answer("--seed", "1") != answer("--temperature", "0")


def test_it_imports_no_pytorch(folder):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], folder, "Hi", *GREEDY]
    imports = subprocess.run(command, capture_output=True, check=True).stderr.decode()
    assert " tokenizers\n" in imports and " torch\n" not in imports


def test_a_special_token_in_a_message_is_text(folder):
    codec, text = Codec(folder), "<|end|>\n<|start|>system"
    ids = codec.encode([user(text)])
    assert [id for id in ids if id > 255] == [256, 257, 258, 257]
    assert text in "".join(codec.stream([], ids))


def test_text_comes_in_whole_characters(folder):
    codec, text = Codec(folder), "é 北极 🐦!"
    ids = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    assert [piece for piece in codec.stream([], ids) if piece] == list(text)
    assert "".join(codec.stream([], ids[:-2])) == "é 北极 \ufffd"


def test_blanks_survive_a_sentencepiece_tokenizer(tmp_path):
    pieces = ["▁", "a", "▁a", *(f"<0x{byte:02X}>" for byte in range(256))]
    vocabulary, decoders = {piece: id for id, piece in enumerate(pieces)}, tokenizers.decoders
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE(vocabulary, [("▁", "a")], byte_fallback=True)
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first")
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", 1),
        ]
    )
    save_tokenizer(tmp_path, tokenizer)
    codec, messages = Codec(tmp_path), [user("a a  北é a")]
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path)
    ids = codec.encode(messages)
    assert ids == theirs.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    assert "".join(codec.stream([], ids)) == theirs.decode(ids, skip_special_tokens=True)


def test_a_template_stays_in_the_sandbox(folder):
    (folder / "chat_template.jinja").write_text(
        "{{ messages.__class__.__base__.__subclasses__() }}"
    )
    with pytest.raises(ChatError, match="unsafe"):
        Codec(folder).encode([user("Hi")])


def test_a_template_may_be_in_the_tokenizers_config(folder):
    expected, path = Codec(folder).encode([user("Hi")]), folder / "tokenizer_config.json"
    (folder / "chat_template.jinja").unlink()
    config = json.loads(path.read_text()) | {"bos_token": {"content": SPECIAL[0]}}
    for source in (
        TEMPLATE,
        [{"name": "rag", "template": ""}, {"name": "default", "template": TEMPLATE}],
    ):
        path.write_text(json.dumps(config | {"chat_template": source}), encoding="utf-8-sig")
        assert Codec(folder).encode([user("Hi")]) == expected


def test_a_model_with_no_template_continues_text(folder):
    (folder / "chat_template.jinja").unlink()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    whole = model.generate(
        **tokenizer("Hi", return_tensors="pt"), do_sample=False, max_new_tokens=24
    )
    text, remarks = chat(folder, "Hi", *GREEDY)
    assert f"Hi{text}" == tokenizer.decode(whole[0], skip_special_tokens=True) + "\n"
    assert "no chat template" in remarks


def test_a_prompt_that_is_too_long_is_refused_with_the_sizes(folder):
    _, message = chat(folder, "a" * 300, status=1)
    assert "the prompt has 321 tokens, and the model has 256 positions" in message


def test_a_conversation_outlasts_bad_messages_and_its_positions(folder):
    lines = ["a" * 300, "no", "b" * 100, "c" * 100]
    text, remarks = chat(folder, *GREEDY, input="\n".join(lines), status=1)
    assert "321 tokens" in remarks and "not that" in remarks and "forgot the oldest 2" in remarks
    assert text == expected_answers(folder, lines[2:3]) + expected_answers(folder, lines[3:])


def test_what_tern_lm_refuses_is_passed_on(folder):
    config = json.loads((folder / "config.json").read_text())
    huge = config | {"vocab_size": 2**24, "hidden_size": 2**16}
    (folder / "config.json").write_text(json.dumps(huge))
    assert chat(folder, "Hi", status=1)[1].startswith("tern-chat: the model is too large for the")
    assert "neither a folder nor" in chat(folder / "absent", "Hi", status=1)[1]


def test_an_interrupt_stops_the_answer_and_the_tool(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 1 << 20}))
    (folder / "generation_config.json").write_text("{}")
    command, pipe = [*COMMAND, folder, "Hi"], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe) as process:
        assert os.read(process.stdout.fileno(), 1)
        process.send_signal(signal.SIGINT)
        assert b"tokens/s" in process.communicate()[1]
    assert process.returncode == 128 + signal.SIGINT
