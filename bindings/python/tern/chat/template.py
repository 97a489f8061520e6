"""A folder's chat template, in the surroundings that transformers gives it."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from . import ChatError
from .folder import read_json

Message = dict[str, str]


class _Generation(Extension):
    """The tag marks an answer for training, and changes no text."""

    tags: ClassVar[set[str]] = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own escapes HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _read_source(folder: Path, config: dict[str, Any]) -> object:
    path = folder / "chat_template.jinja"
    if path.exists():
        try:
            return path.read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            raise ChatError(f"cannot read {path}: {error}") from None
    source = config.get("chat_template") or read_json(folder / "chat_template.json").get(
        "chat_template"
    )
    if isinstance(source, list):
        named = {one.get("name"): one.get("template") for one in source if isinstance(one, dict)}
        return named.get("default", source)
    return source


class Template:
    def __init__(self, folder: Path) -> None:
        config = read_json(folder / "tokenizer_config.json")
        self._folder, self._source = folder, _read_source(folder, config)
        settings = read_json(folder / "special_tokens_map.json")
        settings |= {key: value for key, value in config.items() if value is not None}
        self._tokens = {
            key: value.get("content") if isinstance(value, dict) else value
            for key, value in settings.items()
            if key.endswith("_token") and isinstance(value, str | dict)
        }
        self._environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
        )
        self._environment.filters["tojson"] = _to_json
        self._environment.globals["raise_exception"] = _refuse
        self._environment.globals["strftime_now"] = lambda form: datetime.now().strftime(form)

    @property
    def exists(self) -> bool:
        return bool(self._source)

    def render(self, messages: list[Message]) -> str:
        """Up to where the model's answer starts."""
        if not isinstance(self._source, str):
            raise ChatError(f"{self._folder} has no default chat template")
        try:
            return self._environment.from_string(self._source).render(
                self._tokens,
                messages=messages,
                add_generation_prompt=True,
                tools=None,
                documents=None,
            )
        except Exception as error:  # a template can raise any kind
            raise ChatError(f"the chat template of {self._folder} failed: {error}") from None
