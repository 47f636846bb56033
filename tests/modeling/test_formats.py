"""Models that an earlier release saved open whole."""

import json
import shutil
import subprocess
import tarfile
from io import BytesIO

import pytest

from relsieve.modeling.configuration import FORMAT_VERSION
from relsieve.runtime import load_model
from tests.helpers import KNOWN, ROOT, VERBS, assert_same_predictions, flags, make_rows, python

RELEASES = {1: "3e9dae2", 2: "d9e9241"}  # for each earlier format, the last commit that wrote it
ROWS, EXAMPLES = make_rows(VERBS, 3, seed=3), make_rows(KNOWN, 3)
_TRAIN = f"""
import json, sys
from relsieve.cli import main
from relsieve.runtime import load_model
for folder, arguments in json.loads(sys.argv[1]).items():
    assert main(["train", "--output_dir", folder, *arguments]) == 0
    print(json.dumps(load_model(folder).predict({ROWS}, support={EXAMPLES})))
"""


@pytest.mark.parametrize(("version", "commit"), RELEASES.items())
def test_an_earlier_format_predicts_as_it_did(
    tmp_path, novel_flags, fewshot_flags, version, commit
):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the git history")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "old", filter="data")
    for part in ("modeling", "datasets_scripts", "model_cards"):
        shutil.move(tmp_path / "old" / part, tmp_path / "old/src/relsieve")
    runs = {
        str(tmp_path / own["task"]): flags(**own | {"max_steps": 5, "config_overrides": None})
        for own in (novel_flags, fewshot_flags)
    }
    printed = python(_TRAIN, json.dumps(runs), cwd=tmp_path / "old/src").splitlines()

    for folder, line in zip(runs, printed, strict=True):
        assert (
            json.loads((tmp_path / folder / "config.json").read_text())["format_version"] == version
        )
        load_model(folder).save_pretrained(tmp_path / "again")
        for model in map(load_model, (folder, str(tmp_path / "again"))):
            assert model.config.format_version == FORMAT_VERSION
            assert_same_predictions(model.predict(ROWS, support=EXAMPLES), json.loads(line))
