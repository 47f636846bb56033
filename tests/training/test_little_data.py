import pytest
import torch
from safetensors.torch import load_file, save_file

from relsieve import NOVEL, BertForDProto, BertForNovelRelation, InputError
from relsieve.datasets_scripts.splitting import cross_folds
from relsieve.modeling.rows import parse_rows
from tests.datasets_scripts.writers import flat, write_workbook
from tests.helpers import KNOWN, VERBS, flags, launch_two, make_rows, run, save_tiny_encoder

COMMON = [
    row for verb, n in zip(KNOWN, (150, 80, 40, 20), strict=True) for row in make_rows([verb], n)
]
REVERSED = [
    row | {"head": row["tail"], "tail": row["head"], "relation": "007"} for row in COMMON[:9]
]
ROWS = COMMON + REVERSED + make_rows(VERBS[4:5], 2) + make_rows(VERBS[5:6], 1)


@pytest.fixture
def little_flags(tmp_path, encoder):
    path = write_workbook(tmp_path / "rows.xlsx", rows=flat(ROWS))
    return {"task": "novel", "train_file": path, "model_name_or_path": encoder}


def test_folds_hold_each_sentence_out_once_and_keep_every_relation():
    pairs = parse_rows(ROWS, labelled=True)
    folds = cross_folds(pairs, 3, seed=0)
    assert folds == cross_folds(pairs[::-1], 3, seed=0)
    assert sorted(p for _, held in folds for p in held) == sorted(pairs[:-1])
    for kept, held in folds:
        assert sorted(kept + held) == sorted(pairs)
        assert {p.text for p in kept}.isdisjoint(p.text for p in held)
        assert {p.relation for p in kept} == {p.relation for p in pairs}
        assert len(held) == pytest.approx(len(pairs) / 3, abs=5)


def test_every_row_trains_and_the_rate_still_holds(little_flags, tmp_path, capsys):
    assert run("train", **little_flags, output_dir=tmp_path / "m", learning_rate=3e-3) == 0
    assert "'owns' (2), 'painted' (1)" in capsys.readouterr().err
    model = BertForNovelRelation.from_pretrained(tmp_path / "m")
    assert model.config.relations == sorted([*VERBS[:6], "007"])
    assert model.config.training["training rows"] == len(ROWS) == model.config.num_calibration + 1
    assert model.config.training["steps taken"] >= 40
    fresh = [
        r for v, n in zip(KNOWN, (450, 240, 120, 60), strict=True) for r in make_rows([v], n, 1)
    ]
    alarms = [p["label"] == NOVEL for p in model.predict(fresh, false_alarm_rate=0.3)]
    assert 0.1 < sum(alarms) / len(alarms) < 0.35


def test_cross_fitting_in_two_processes_equals_one(little_flags, tmp_path):
    options = little_flags | {"max_steps": 4}
    done = launch_two("train.py", *flags(**options, output_dir=tmp_path / "two"))
    assert done.returncode == 0, done.stderr
    assert run("train", **options, output_dir=tmp_path / "one", gradient_accumulation_steps=2) == 0
    one, two = (BertForNovelRelation.from_pretrained(tmp_path / n) for n in ("one", "two"))
    torch.testing.assert_close(one.calibration, two.calibration, atol=1e-2, rtol=0)


def test_training_can_start_from_a_relsieve_model(little_flags, fewshot_dir, tmp_path):
    options = little_flags | {"model_name_or_path": fewshot_dir, "max_steps": 2}
    assert run("train", **options, output_dir=tmp_path / "m", keep_pretrained=1) == 0
    base = BertForDProto.from_pretrained(fewshot_dir)
    model = BertForNovelRelation.from_pretrained(tmp_path / "m")
    torch.testing.assert_close(
        model.encoder.backbone.state_dict(), base.encoder.backbone.state_dict()
    )
    torch.testing.assert_close(
        model.encoder.markers.weight, base.encoder.markers.weight, atol=0.01, rtol=0
    )
    assert [p["closest"] for p in model.predict(COMMON[140:160])] == [
        r["relation"] for r in COMMON[140:160]
    ]


def test_an_encoder_that_lacks_weights_is_refused(tmp_path):
    save_tiny_encoder(tmp_path)
    tensors = load_file(tmp_path / "model.safetensors")
    kept = {name: tensor.clone() for name, tensor in tensors.items() if ".layer.1." not in name}
    save_file(kept, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="lacks 16"):
        BertForDProto.from_encoder(str(tmp_path))
