import numpy as np

from relsieve import BertForDProto, BertForNovelRelation
from tests.helpers import KNOWN, VERBS, make_rows, run, write_jsonl


def test_a_student_ranks_novelty_more_like_its_teacher(
    tmp_path, novel_flags, novel_dir, novel_model
):
    rows = make_rows(VERBS, 20, seed=3)

    def agreement(name, **teacher):
        flags = novel_flags | {
            "config_overrides": f"{novel_flags['config_overrides']},encoder_layers=1",
            "seed": 1,
        }
        assert run("train", output_dir=tmp_path / name, **flags, **teacher) == 0
        student = BertForNovelRelation.from_pretrained(tmp_path / name)
        assert len(student.encoder.backbone.encoder.layer) == 1
        logits = [
            model.class_logits(model.encode(rows)).detach() for model in (student, novel_model)
        ]
        novelty = [[p["novelty"] for p in model.predict(rows)] for model in (student, novel_model)]
        return float((logits[0] - logits[1]).abs().mean()), np.corrcoef(
            np.argsort(np.argsort(novelty))
        )[0, 1]

    taught_gap, taught_ranks = agreement("taught", teacher=novel_dir)
    gap, ranks = agreement("alone")
    assert taught_gap < 0.75 * gap
    assert taught_ranks > ranks


def test_a_few_shot_student_learns_from_a_teacher(tmp_path, fewshot_flags, fewshot_dir):
    assert (
        run("train", output_dir=tmp_path, teacher=fewshot_dir, **fewshot_flags | {"max_steps": 3})
        == 0
    )
    assert BertForDProto.from_pretrained(tmp_path).config.training["distilled"]


def test_a_teacher_of_another_task_or_other_relations_is_refused(
    tmp_path, novel_flags, novel_dir, fewshot_dir, capsys
):
    assert run("train", output_dir=tmp_path / "m", teacher=fewshot_dir, **novel_flags) == 2
    fewer = novel_flags | {
        "train_file": write_jsonl(tmp_path / "t.jsonl", make_rows(KNOWN[1:], 20))
    }
    assert run("train", output_dir=tmp_path / "m", teacher=novel_dir, **fewer) == 2
    errors = capsys.readouterr().err
    assert "the teacher is a BertForDProto" in errors
    assert "whether 'directed' is known" in errors
