"""Which names mean a published model, and where its files are. Needs no torch."""

from pathlib import Path

from workbench.core.errors import InputError

CONFIG, WEIGHTS = "config.json", "model.weights.h5"
"""The files of a zea preset."""
_HUB_PREFIXES = ("hf://", "zeahub/")
_CHECKPOINT_SUFFIXES = (".pt", ".pth")


def is_checkpoint(name: str) -> bool:
    """Whether `name` is a torch file, as the original EchoNet-LVH weights are."""
    return Path(name).suffix.lower() in _CHECKPOINT_SUFFIXES and not Path(name).is_dir()


def is_published(name: str) -> bool:
    """True for a zea preset's folder or Hugging Face name, and for a torch file. Opens nothing."""
    in_folder = any((Path(name) / file).is_file() for file in (CONFIG, WEIGHTS))
    return in_folder or is_checkpoint(name) or name.startswith(_HUB_PREFIXES)


def weights_file(name: str) -> Path:
    """The file that holds a published model's weights; a Hugging Face name downloads it once."""
    return _existing(Path(name)) if is_checkpoint(name) else preset_file(name, WEIGHTS)


def preset_file(name: str, file: str) -> Path:
    """One file of a zea preset. A local folder takes precedence over a Hugging Face name."""
    if Path(name).is_dir():
        return _existing(Path(name) / file)
    if name.startswith(_HUB_PREFIXES):
        return _download(name, file)
    raise InputError(
        f"{name}: neither a zea preset's folder nor a Hugging Face name (zeahub/... or hf://...)"
    )


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    return path


def _download(name: str, file: str) -> Path:
    parts = name.removeprefix("hf://").strip("/").split("/")
    if len(parts) < 2:
        raise InputError(f"{name}: a Hugging Face name has the form hf://OWNER/MODEL")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download("/".join(parts[:2]), "/".join([*parts[2:], file])))
    except Exception as error:  # The client's errors have no common base, and differ between its versions.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"{name}: could not download {file} from Hugging Face ({cause})") from error
