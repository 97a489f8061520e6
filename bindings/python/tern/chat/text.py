"""Between text and token ids."""

import json
import re
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path

from tokenizers import AddedToken, Tokenizer

from . import ChatError
from .folder import read_json
from .template import Message, Template


class Codec:
    """A message that spells a special token, such as <|im_end|>, has only text there. So the
    tokenizer knows each such token by an alias, which only the template's own are given."""

    def __init__(self, folder: Path) -> None:
        path = folder / "tokenizer.json"
        if not path.exists():
            raise ChatError(f"{path} is missing; transformers' save_pretrained writes it")
        text = json.dumps(read_json(path))
        try:
            self._tokenizer = tokenizer = Tokenizer.from_str(text)
        except Exception as error:  # tokenizers raises no narrower kind
            raise ChatError(f"cannot read {path}: {error}") from None
        # A file may come with both switched on.
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True
        self.template = Template(folder)

        added = tokenizer.get_added_tokens_decoder()
        special = {id: token for id, token in added.items() if token.special}
        self._mark = secrets.token_hex(16)
        self._ids = {token.content: id for id, token in special.items()}
        self._spellings = {id: token.content for id, token in special.items()}
        longest_first = sorted(self._ids, key=len, reverse=True)
        self._special = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        tokenizer.add_tokens([self._alias_token(id, token) for id, token in special.items()])
        self._by_alias = {tokenizer.token_to_id(self._alias(id)): id for id in special}

    def _alias(self, id: int, kind: str = "token") -> str:
        return f"<{self._mark}{kind}{id}>"

    def _alias_token(self, id: int, token: AddedToken) -> AddedToken:
        return AddedToken(
            self._alias(id), lstrip=token.lstrip, rstrip=token.rstrip, normalized=token.normalized
        )

    def _rename(self, text: str, kind: str) -> str:
        return self._special.sub(lambda match: self._alias(self._ids[match[0]], kind), text)

    def encode(self, messages: list[Message]) -> list[int]:
        """With no template, the last message is text to continue."""
        if not self.template.exists:
            return self._tokenizer.encode(messages[-1]["content"]).ids
        hidden = [one | {"content": self._rename(one["content"], "text")} for one in messages]
        text = self._rename(self.template.render(hidden), "token")
        text = re.sub(rf"<{self._mark}text(\d+)>", lambda m: self._spellings[int(m[1])], text)
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        return [self._by_alias.get(id, id) for id in ids]

    def _decode(self, ids: list[int]) -> str:
        # A model's vocabulary may be padded past its tokenizer's, to where the aliases now are.
        return self._tokenizer.decode([id for id in ids if id not in self._by_alias])

    def stream(self, before: list[int], tokens: Iterable[int]) -> Iterator[str]:
        """Gives what each token adds, which is nothing while a character lacks some bytes. That
        depends on the tokens `before` it, since a first blank is dropped."""
        known, pending = before, []
        for token in tokens:
            pending.append(token)
            text = self._decode(known + pending)[len(self._decode(known)) :]
            if text and not text.endswith("\N{REPLACEMENT CHARACTER}"):
                known, pending = pending, []
                yield text
            else:
                yield ""
        yield self._decode(known + pending)[len(self._decode(known)) :]
