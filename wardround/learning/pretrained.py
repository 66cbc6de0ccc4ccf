"""Pretrained weights as a registry keeps them: a timm checkpoint without its classifier."""

from pathlib import Path

import safetensors
import safetensors.numpy

from wardround.errors import InputError, UnavailableError

CLASSIFIERS = ("fc.", "classifier.", "head.", "pre_logits.")


def read_weights(path: Path) -> bytes:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            names = [name for name in file.keys() if not name.startswith(CLASSIFIERS)]  # noqa: SIM118
            return safetensors.numpy.save({name: file.get_tensor(name) for name in names})
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{path} is not a safetensors file of 16-bit or 32-bit IEEE floats: {error}") from error


def download_weights(name: str) -> bytes:
    import huggingface_hub

    huggingface_hub.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        path = huggingface_hub.hf_hub_download(name, "model.safetensors")
    except Exception as error:  # the hub's errors come from several libraries
        raise UnavailableError(
            f"the pretrained weights {name} are not in the registry, and the Hugging Face hub cannot be reached or "
            f"does not have them ({type(error).__name__}). Download that repository's model.safetensors elsewhere, "
            f"and run: wardround hub add-weights {name} model.safetensors"
        ) from error
    return read_weights(Path(path))
