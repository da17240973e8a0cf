import json
import random
import shutil

from malsieve import Scanner
from malsieve.features.opcodes.static import read_opcodes
from malsieve.formats.sample import Sample
from malsieve.lab.kinship import compare
from tests.programs import elf


def test_cluster_groups_the_launchers_by_cpu(malsieve, launchers, tmp_path):
    (notes := tmp_path / "<notes>.txt").write_text("no code here")
    page = tmp_path / "clusters.html"
    result = json.loads(
        malsieve("cluster", *launchers.values(), notes, "--json", "--html", page, "-j1").stdout
    )
    found = {name: file["cluster"] for name, file in zip(launchers, result["files"], strict=True)}
    assert result["k"] == 3
    assert all(found[f"t{cpu}"] == found[f"w{cpu}"] for cpu in ("32", "64", "64-arm"))
    assert [left["path"] for left in result["left_out"]] == [str(notes)]
    assert "<svg" in page.read_text()


def test_similar_with_its_dot_plot(malsieve, launchers, tmp_path):
    page = tmp_path / "dots.html"
    done = malsieve(
        "similar",
        launchers["t64"],
        launchers["w64"],
        "--unrelated",
        launchers["t32"],
        "--json",
        "--html",
        page,
    )
    result = json.loads(done.stdout)
    assert result["similarity"] > 0.9
    assert result["derivation"] > 0
    assert result["percentile"] == 100
    assert "<svg" in page.read_text()


def test_similar_says_why_it_cannot_compare(malsieve, launchers):
    assert (
        "cannot be compared: it is neither"
        in malsieve("similar", __file__, launchers["t64"], exit_code=2).stderr
    )


def test_held_out_code_of_the_base_outscores_other_programs_of_its_compiler(corpus):
    def opcodes(pattern):
        return read_opcodes(Sample(next((corpus / "elf").glob(pattern)).read_bytes()))

    base = opcodes("openssh*_ssh-keygen")
    seen, held_out = ([name for at, name in enumerate(base) if at // 300 % 2 == half] for half in (0, 1))
    others = [opcodes(pattern) for pattern in ("coreutils*_sort", "coreutils*_df", "util-linux*_dmesg")]
    assert compare("a", "b", [seen, held_out, *others]).percentile == 100


def test_a_duel_trained_on_one_family_alone_is_evaluated_under_perturbation(malsieve, launchers, tmp_path):
    for folder, name in ("seen/malicious", "t64"), ("unseen/malicious", "w64"), ("unseen/clean", "w32"):
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(launchers[name], tmp_path / folder)
    malsieve("train", "seen", "--method", "hmm-duel", "-o", "model", "-j1", cwd=tmp_path)
    figures = json.loads(
        malsieve("evaluate", "model", "unseen", "--perturb", "--json", "-j1", cwd=tmp_path).stdout
    )
    assert (figures["recall"], figures["fpr"]) == (1, 0)
    recall = {row["kind"]: row["figures"] for row in figures["robustness"]}
    assert (recall["insertion"][0], recall["insertion"][-1], recall["padding"][1]) == (1, 0, 1)


def test_a_named_model_says_why_it_did_not_judge_a_program(malsieve, launchers, tmp_path):
    (tmp_path / "malicious").mkdir()
    shutil.copy(launchers["t64"], tmp_path / "malicious")
    malsieve("train", ".", "--method", "hmm", "--option", "rounds=1", "-o", "mine", "-j1", cwd=tmp_path)
    programs = {"short": b"\x50\xc3", "packed": random.Random(0).randbytes(9000), "one loop": b"\x50" * 500}
    with Scanner(models=[tmp_path / "mine"], jobs=1) as scanner:
        assert scanner.scan(b"no program").evidence == []
        notes = {
            name: [item.detail for item in scanner.scan(elf(code)).evidence if item.name == "abstained"]
            for name, code in programs.items()
        }
    assert notes == {
        "short": ["it has 54 instructions, and 100 are needed"],
        "packed": ["its code is packed"],
        "one loop": ["it gives the model too little to go on"],
    }


def test_a_page_is_not_written_to_a_folder_named_after_a_url(malsieve, launchers, tmp_path):
    done = malsieve("cluster", *launchers.values(), "--html", "s3://b/a.html", exit_code=2, cwd=tmp_path)
    assert "local path" in done.stderr
    assert not any(tmp_path.iterdir())
