"""Where a model's files come from, and which version of them: a commit on the Hugging Face hub, or a folder."""

from __future__ import annotations

import functools
import hashlib
import json
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from mimsi_index.encoders import architecture, cache
from mimsi_index.encoders.architecture import CONFIG, PREPROCESSOR, TOKENIZER_CONFIG, Architecture, Config
from mimsi_index.errors import InvalidInput, ModelUnavailable

WEIGHTS, TOKENIZER = "model.safetensors", "tokenizer.json"
_SHARDS = "model.safetensors.index.json"
_DESCRIPTIONS, _DESCRIPTION = "descriptions", "description.json"
_PINNED = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")  # a commit, or the hash of a folder's files

_log = logging.getLogger(__package__)


@dataclass(frozen=True)
class Source:
    """One version of a model. `repository` is its name on the hub, or None if it is known only from a folder.

    `configs` holds the contents of its configuration files. `digests` names its other files, each with its SHA-256,
    or with None where the commit is trusted to identify it.
    """

    repository: str | None
    revision: str
    digests: dict[str, str | None]
    configs: dict[str, Config] = field(default_factory=dict)
    megabytes: int | None = None

    @functools.cached_property
    def architecture(self) -> Architecture:
        return Architecture.of(self.repository or "the model", self.configs)

    @property
    def label(self) -> str:
        return f"{self.repository or self.configs[CONFIG]['model_type']}@{self.revision[:12]}"

    def files(self, folder: Path | None) -> dict[str, Path]:
        """The checked files: other weights under this revision's name would mix unlike vectors in one index."""
        if folder is None:
            from mimsi_index.encoders.hub import download

            assert self.repository is not None
            size = f" ({self.megabytes} MB)" if self.megabytes else ""
            _log.info("Fetching the model %s%s. This happens once.", self.repository, size)
            files = {name: download(self.repository, self.revision, name) for name in self.digests}
        else:
            files = {name: self._inside(folder, name) for name in self.digests}
        for name, path in files.items():
            if self.digests[name] is not None and _sha256(path) != self.digests[name]:
                if self.repository is None:
                    raise _changed(path)
                raise ModelUnavailable(
                    f"{path.resolve()} is damaged or is not the {name} of {self.repository} "
                    f"at revision {self.revision[:7]}; delete it and download it again."
                )
        return files

    def stamp(self, folder: Path | None) -> str:
        """Names the published weights. A copy in a folder is checked anew whenever the file changes."""
        if folder is None or self.repository is None:
            return self.revision[:12]
        status = self._inside(folder, next(iter(self.digests))).stat()
        return f"{self.revision[:12]}-{status.st_size:x}-{int(status.st_mtime):x}"

    def _inside(self, folder: Path, name: str) -> Path:
        if not (folder / name).is_file():
            raise ModelUnavailable(
                f"There is no {name} in {folder}; put {' and '.join(self.digests)} of {self.label} there."
            )
        return folder / name


def on_hub(repository: str, revision: str | None) -> Source:
    """A branch or a tag, by default the main one, is asked for its commit. A known commit needs no network."""
    from mimsi_index.encoders.hub import download, download_if_present

    prefix = f"{repository.replace('/', '--')}-"
    if revision is None or not _PINNED.fullmatch(revision):
        try:
            revision = download(repository, revision or "main", CONFIG).parent.name
        except ModelUnavailable:  # this machine may have been given the built model, and have no network
            known = list((cache.models_folder() / _DESCRIPTIONS / "hub").glob(prefix + "[0-9a-f]" * 40))
            if revision is not None or len(known) != 1:
                raise
            revision = known[0].name.removeprefix(prefix)

    def find(name: str) -> Path | None:
        """A mirror may refuse what it lacks. But a refused preprocessor must not pass for the default one."""
        return download_if_present(repository, revision, name, (403, 404) if name == _SHARDS else (404,))

    def describe() -> Source:
        download(repository, revision, CONFIG)  # which fails with the reason, if the hub is out of reach
        configs, names = _contents(repository, find)
        return Source(repository, revision, dict.fromkeys(names), configs)

    return _remembered("hub", prefix + revision, describe)


def in_folder(folder: Path, revision: str | None) -> Source:
    """The model that the folder holds now, or the one with that hash, which it may have held earlier."""

    def describe() -> Source:
        if not (folder / CONFIG).is_file():
            raise ModelUnavailable(f"There is no {CONFIG} in {folder}; save the model there with save_pretrained.")
        configs, names = _contents(str(folder), lambda name: folder / name if (folder / name).is_file() else None)
        for name in names:
            if not (folder / name).is_file():
                raise ModelUnavailable(f"There is no {name} in {folder}; save the model there with save_pretrained.")
        digests: dict[str, str | None] = {name: _sha256(folder / name) for name in names}
        content = json.dumps([digests, configs], sort_keys=True).encode()
        return Source(None, hashlib.sha256(content).hexdigest(), digests, configs)

    def present() -> Source:
        """Hashing takes a second, so it is done once for each state of the files."""
        states = [(path.name, path.stat()) for path in sorted(folder.glob("*.*")) if path.is_file()]
        stamps = [(name, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for name, status in states]
        return _remembered("folder", xxh3_64_hexdigest(json.dumps([str(folder), stamps]).encode()), describe)

    def pinned() -> Source:
        if (source := present()).revision != revision:
            raise _changed(folder)
        return source

    if revision is None:
        revision = present().revision
    elif not _PINNED.fullmatch(revision):
        raise InvalidInput(f"A folder has no revision {revision!r}. Leave out the option.")
    return _remembered("hash", revision, pinned)


def _contents(name: str, find: Callable[[str], Path | None]) -> tuple[dict[str, Config], list[str]]:
    """The model's configuration, and the names of the other files that it needs, weights first."""

    def parsed(*files: str) -> dict[str, Config]:
        return {file: _json(path) for file in files if (path := find(file)) is not None}

    configs = parsed(CONFIG)
    architecture.family_of(name, configs[CONFIG])
    configs |= parsed(PREPROCESSOR)
    if PREPROCESSOR not in configs:  # transformers 5 may keep it inside the processor's file
        whole = parsed("processor_config.json").get("processor_config.json", {})
        configs[PREPROCESSOR] = whole.get("image_processor", {})
    if architecture.has_text(configs[CONFIG]) and (tokenizer := parsed(TOKENIZER_CONFIG)):
        used = ("tokenizer_class", "bos_token", "eos_token", "pad_token")
        configs[TOKENIZER_CONFIG] = {key: tokenizer[TOKENIZER_CONFIG].get(key) or "" for key in used}
    has_text = Architecture.of(name, configs).text is not None
    shards = parsed(_SHARDS).get(_SHARDS, {}).get("weight_map", {}).values()
    weights = sorted({Path(shard).name for shard in shards}) or [WEIGHTS]
    return configs, weights + [TOKENIZER] * has_text


def _remembered(kind: str, key: str, describe: Callable[[], Source]) -> Source:
    """A source is described once a machine, beside the built models. Each kind of key has a lock of its own."""

    def write(folder: Path) -> None:
        source = describe()
        fields = [source.repository, source.revision, source.digests, source.configs]
        (folder / _DESCRIPTION).write_text(json.dumps(fields), "utf-8")

    def read() -> Source:
        folder = cache.built(f"{_DESCRIPTIONS}/{kind}", key, {key: write})
        return Source(*json.loads((folder / _DESCRIPTION).read_bytes()))

    return cache.shared((cache.models_folder(), kind, key), read)


def _json(path: Path) -> Any:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ModelUnavailable(f"{path} cannot be read as JSON ({error}).") from None
    if not isinstance(content, dict):
        raise ModelUnavailable(f"{path} does not hold a model's settings.")
    return content


def _changed(path: Path) -> ModelUnavailable:
    return ModelUnavailable(
        f"{path} has changed since the index was built with it; restore it, "
        "or move the index to the new model with `mimsi reencode`."
    )


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ModelUnavailable(f"{path} cannot be read: {error.strerror}.") from error


BUILT_IN = {
    "siglip2": Source(
        "google/siglip2-base-patch16-224",
        "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        {
            WEIGHTS: "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
            TOKENIZER: "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322",
        },
        {
            CONFIG: {"model_type": "siglip"},
            PREPROCESSOR: {"resample": 2},
            TOKENIZER_CONFIG: {"tokenizer_class": "GemmaTokenizer"},
        },
        1535,
    ),
    "siglip": Source(
        "google/siglip-base-patch16-224",
        "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        {
            WEIGHTS: "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
            TOKENIZER: "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920",
        },
        {CONFIG: {"model_type": "siglip"}, TOKENIZER_CONFIG: {"tokenizer_class": "SiglipTokenizer"}},
        815,
    ),
    "dinov2": Source(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        {WEIGHTS: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"},
        {CONFIG: {"model_type": "dinov2", "hidden_size": 384, "num_attention_heads": 6}},
        88,
    ),
}
