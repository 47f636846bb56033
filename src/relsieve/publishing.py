"""Push a saved model or a built dataset, and say how to try again."""

import logging
import shlex
from pathlib import Path

from .modeling.hub import Destination, UploadError
from .modeling.rows import InputError
from .modeling.saving import finish_save
from .settings import HubSettings

logger = logging.getLogger(__name__)


def destination(
    settings: HubSettings, folder: Path, kind: str, licensed: bool = False
) -> Destination:
    repo_id = settings.hub_model_id or folder.resolve().name
    return Destination(repo_id, kind, settings.hub_public_repo, licensed, settings.hub_token)


def push(folder: Path, settings: HubSettings) -> None:
    """Upload what relsieve saved in the folder, and nothing else that lies there."""
    finish_save(folder)
    try:
        url = (_push_model if (folder / "config.json").exists() else _push_dataset)(
            folder, settings
        )
    except (InputError, UploadError) as error:
        if error.__cause__ is None:  # a refusal of ours, which a second try would meet again
            raise
        retry = ["relsieve", "push", str(folder)]
        retry += ["--hub_model_id", settings.hub_model_id] if settings.hub_model_id else []
        retry += ["--hub_public_repo"] * settings.hub_public_repo
        raise type(error)(
            f"{error}\n{folder} is whole. To try again:\n  {shlex.join(retry)}"
        ) from None
    logger.info("Pushed %s to %s.", folder, url)


def _push_model(folder: Path, settings: HubSettings) -> str:
    from .runtime import load_model

    target = destination(settings, folder, "model")
    return load_model(str(folder)).upload(target, folder).repo_url.url


def _push_dataset(folder: Path, settings: HubSettings) -> str:
    from .datasets_scripts.writing import DATA_FILE, LICENSED

    files = sorted(path for path in folder.glob("*.parquet") if DATA_FILE.fullmatch(path.name))
    if not files or not (folder / "README.md").is_file():
        raise InputError(
            f"{folder} holds neither a trained model nor a dataset from `relsieve build`"
        )
    licensed = any(path.name.startswith(LICENSED) for path in files)
    target = destination(settings, folder, "dataset", licensed)
    return target.upload([*files, folder / "README.md"], DATA_FILE.fullmatch).repo_url.url
