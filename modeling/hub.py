"""Upload files to the Hub in one commit, and in private unless the user asks otherwise."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi

from .rows import InputError

logger = logging.getLogger(__name__)


class UploadError(OSError):
    """The Hub or the connection failed. Trying again may succeed."""


@dataclass
class Destination:
    """A repository to push to. `licensed` content goes to a private one or nowhere."""

    repo_id: str
    repo_type: str = "model"
    public: bool = False
    licensed: bool = False
    token: str | bool | None = field(default=None, repr=False)

    def prepare(self) -> None:
        """Create the repository if need be, and check that we may write to it and who sees it."""
        if self.licensed and self.public:
            raise InputError("this text is licensed, so it can go to a private repository only")
        api, kind = HfApi(token=self.token), self.repo_type
        try:
            made = api.create_repo(
                self.repo_id, repo_type=kind, private=not self.public, exist_ok=True
            )
            self.repo_id = made.repo_id
            api.auth_check(self.repo_id, repo_type=kind, write=True)
            # `private` above is ignored for a repository that exists.
            private = api.repo_info(self.repo_id, repo_type=kind).private
        except Exception as error:
            raise self._explain(error) from error
        if not private and not self.public:
            consent = ", or ask for public with --hub_public_repo (in Python, private=False)"
            reason = " and this text is licensed" if self.licensed else ""
            raise InputError(
                f"{self.repo_id} is public{reason}; choose a new or a private repository"
                + ("" if self.licensed else consent)
            )
        if private and self.public:
            logger.warning("%s is private, and stays so until you change it there.", self.repo_id)

    def upload(
        self, files: Sequence[Path], replaces: Callable[[str], object] | None = None, **commit: Any
    ) -> CommitInfo:
        """Commit the files, and delete the repository's others for which `replaces` is true."""
        self.prepare()  # again, since the repository may have been made public during training
        api, kind, names = HfApi(token=self.token), self.repo_type, {path.name for path in files}
        commit["commit_message"] = commit.get("commit_message") or "Upload with relsieve"
        try:
            present = api.list_repo_files(self.repo_id, repo_type=kind) if replaces else []
            stale = [name for name in present if replaces and replaces(name) and name not in names]
            operations: list[CommitOperationAdd | CommitOperationDelete] = [
                *(CommitOperationAdd(path.name, path) for path in files),
                *map(CommitOperationDelete, stale),
            ]
            done: CommitInfo = api.create_commit(self.repo_id, operations, repo_type=kind, **commit)
        except Exception as error:
            raise self._explain(error) from error
        return done

    def _explain(self, error: Exception) -> Exception:
        """The client raises its own errors, its HTTP library's, and RuntimeError."""
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            return InputError(
                f"the Hub refused to let this token write to {self.repo_id} ({status}); check the "
                "name, and log in with a write token by `hf auth login`, or set HF_TOKEN"
            )
        if status == 400 or type(error).__name__ == "HFValidationError":
            return InputError(f"the Hub does not accept {self.repo_id!r}: {error}")
        return UploadError(f"the upload to {self.repo_id} failed: {error}")
