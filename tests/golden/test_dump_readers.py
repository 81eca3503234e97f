"""karat diff reads each kind of dump, and matches its names."""

import json
import re

import numpy as np
import onnx
import pytest
from fixtures import ACTIVATION, DATA, HEAD, IMAGE, NET, faulty, healthy, saved
from onnx import numpy_helper

from support import karat_command, karat_json

POLYGRAPHY = DATA / "polygraphy"
FAULT = {"node": "/head/Conv", "op": "Conv", "tensor": HEAD}


@pytest.fixture
def inputs(tmp_path):
    return ["-i", saved(tmp_path / "image.npy", IMAGE)]


def sanitised(name):
    return re.sub(r"[^\w.,-]", "_", name)


def trtexec_json(tensors):
    entries = (
        f'{{ "name" : "{name}"\n  , "dimensions" : "{"x".join(map(str, value.shape))}"\n'
        f'  , "values" : [ {", ".join(f"{x:g}" for x in value.flat)} ]\n  }}\n'
        for name, value in tensors.items()
    )
    return f"[\n  {', '.join(entries)}]\n"


def write_dump(kind, folder, tensors):
    folder.mkdir()
    if kind == "npz":
        return saved(folder / "theirs.npz", tensors)
    if kind == "trtexec json":
        (folder / "theirs.json").write_text(trtexec_json(tensors))
        return folder / "theirs.json"
    for number, (name, value) in enumerate(tensors.items()):
        if kind == "pb":
            onnx.save_tensor(numpy_helper.from_array(value, name), folder / f"{number}.pb")
        elif kind == "npy":
            np.save(folder / f"{sanitised(name)}.npy", np.asfortranarray(value))
        elif kind == "npy in folders":
            saved(folder / f"{name.lstrip('/')}.npy", value)
        elif kind == "trtexec debug":
            np.save(folder / f"{number:04}_{sanitised(name)}.npy", value)
        elif kind == "trtexec raw":
            shape = ".".join(map(str, value.shape))
            value.tofile(folder / f"{sanitised(name)}.output.{shape}.fp32.raw")
        else:
            value.astype(kind.split()[1]).tofile(folder / f"{sanitised(name)}.BIN")
    (folder / "log.txt").write_text("not a tensor")
    return folder


KINDS = ["npz", "pb", "npy", "npy in folders", "raw float32", "raw float16"]


@pytest.mark.parametrize("kind", [*KINDS, "trtexec json", "trtexec debug", "trtexec raw"])
def test_each_kind_of_dump_passes_when_healthy_and_names_the_fault(tmp_path, inputs, kind):
    report = karat_json("diff", NET, write_dump(kind, tmp_path / "good", healthy()), *inputs)
    assert (report["verdict"], report["first_fault"], report["unmatched"]) == ("rounding", None, [])
    assert [tensor["name"] for tensor in report["tensors"]] == list(healthy())

    report = karat_json(
        "diff", NET, write_dump(kind, tmp_path / "bad", faulty()), *inputs, status=1
    )
    assert report["verdict"] == "bug"
    assert report["first_fault"].items() > FAULT.items()


@pytest.mark.parametrize("word", ["nan", "-nan", "inf", "-inf", "-nan(ind)", "NaN", "Infinity"])
def test_trtexec_writes_words_that_json_lacks(tmp_path, inputs, word):
    tensors = healthy() | {'\\"inf\\" nan': IMAGE}
    tensors[HEAD].flat[3] = 12345
    (tmp_path / "t.json").write_text(trtexec_json(tensors).replace(" 12345,", f" {word},"))
    report = karat_json("diff", NET, tmp_path / "t.json", *inputs, status=1)
    assert (report["first_fault"]["tensor"], report["first_fault"]["worst_at"]) == (
        HEAD,
        "[0,0,0,3]",
    )
    assert report["unmatched"] == ['"inf" nan']


@pytest.mark.parametrize("iteration", [0, 1])
@pytest.mark.parametrize("suffix", [".json", ""])
def test_polygraphy_outputs_and_inputs(suffix, iteration):
    files = [POLYGRAPHY / f"outputs{suffix}", "-i", POLYGRAPHY / f"inputs{suffix}"]
    report = karat_json("diff", NET, *files, "--iteration", iteration)
    assert len(report["tensors"]) == (5 if suffix else 1)
    karat_command("diff", NET, *files, "--iteration", 2, status=2)
    other = POLYGRAPHY / f"inputs/{1:010}.json"
    karat_command("diff", NET, files[0], "-i", other, status=1)


def test_beside_onnx_runtime_the_other_runner_is_judged(tmp_path):
    both, other = (
        json.loads((POLYGRAPHY / f"{n}.json").read_text()) for n in ("outputs", "faulty")
    )
    both["lst"].append(["trt-runner-N0", other["lst"][0][1]])
    (tmp_path / "both.json").write_text(json.dumps(both))
    command = ["diff", NET, tmp_path / "both.json", "-i", POLYGRAPHY / "inputs.json"]
    done = karat_command(*command, status=1)
    assert "judging trt-runner-N0" in done.stderr
    assert '"/head/Conv" (Conv) gives with all the padding at the bottom' in done.stdout
    karat_command(*command, "--runner", "onnxrt")
    assert "trt-runner-N0" in karat_command(*command, "--runner", "tf", status=2).stderr


def test_test_data_and_bundles_bring_their_own_inputs(tmp_path):
    karat_command("golden", NET, "--random", 3, "--sets", 2, "--all-tensors", "-o", tmp_path / "b")
    for folder in (tmp_path / "b", tmp_path / "b/test_data_set_1"):
        report = karat_json("diff", NET, folder)
        assert (len(report["tensors"]), report["unmatched"]) == (6, [])
    done = karat_command("diff", NET, saved(tmp_path / "t.npz", healthy()), status=2)
    assert '"images"' in done.stderr
    assert "-i" in done.stderr


def test_a_lone_array_is_the_only_output_unless_it_is_named(tmp_path, inputs):
    scores, head = (
        saved(tmp_path / f"{n}.npy", healthy()[k]) for n, k in enumerate(["scores", HEAD])
    )
    assert "taking" in karat_command("diff", NET, scores, *inputs).stderr
    karat_command("diff", NET, head, *inputs, status=1)
    assert (
        len(karat_json("diff", NET, f"{HEAD}={head}", f"scores={scores}", *inputs)["tensors"]) == 2
    )


@pytest.mark.parametrize("pattern", ["{}:0", "model/{}", "trt_{}"])
def test_decorated_names_match(tmp_path, inputs, pattern):
    dump = saved(tmp_path / "t.npz", {pattern.format(k): v for k, v in healthy().items()})
    assert len(karat_json("diff", NET, dump, *inputs)["tensors"]) == 5


def test_a_map_settles_the_other_names(tmp_path, inputs):
    tensors = faulty()
    dump = saved(tmp_path / "t.npz", {"a=1": tensors[ACTIVATION], "b": tensors[HEAD], "c": IMAGE})
    assert (
        "nothing in the dump matches" in karat_command("diff", NET, dump, *inputs, status=2).stderr
    )

    lines, document = tmp_path / "map.txt", tmp_path / "map.json"
    text = f"# theirs = ours\na=1 = {ACTIVATION}\nb={HEAD}\nabsent=scores\n\n"
    lines.write_text(text, encoding="utf-8-sig", newline="\r\n")
    document.write_text(json.dumps({"a=1": ACTIVATION, "b": HEAD}))
    for maps in ([f"a=1={ACTIVATION}", f"b={HEAD}"], [lines], [document]):
        report = karat_json("diff", NET, dump, *inputs, *(f"--map={m}" for m in maps), status=1)
        assert (report["first_fault"]["tensor"], report["unmatched"]) == (HEAD, ["c"])
    for mistake, message in [("scores=b", "their name comes first"), ("b=typo", '"typo"')]:
        assert (
            message in karat_command("diff", NET, dump, *inputs, "--map", mistake, status=2).stderr
        )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", "", "not JSON"),
        ("t.json", "[]", "neither from Polygraphy"),
        ("t.json", '{"lst": []}', "no runner"),
        ("t.json", '{"lst": [["r", []]]}', "0 iterations"),
        ("t.json", '{"lst": [["r", [{"outputs": {"y": {"values": {"tensor": ""}}}}]]]}', "pickled"),
        ("t.json", '[{"y": {"array": "*"}}]', "base64"),
        ("t.json", '[{"name": "y", "dimensions": "2x2", "values": [1]}]', "has 1 values"),
        ("t.json", '[{"name": "y", "dimensions": "-1", "values": [1]}]', '"-1"'),
        ("t.json", '[{"name": "y", "dimensions": "1", "values": [null]}]', "not a number"),
        ("scores.bin", "12345", "5 bytes"),
        ("t.txt", "1 2 3", "not a tensor file"),
    ],
)
def test_a_bad_dump_is_an_error_that_says_why(tmp_path, inputs, name, content, message):
    (tmp_path / name).write_text(content)
    done = karat_command("diff", NET, tmp_path / name, *inputs, "--json", status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_a_dump_of_nothing_but_inputs_is_never_a_pass(tmp_path, inputs):
    (tmp_path / "empty").mkdir()
    for dump in (tmp_path / "empty", saved(tmp_path / "t.npz", {"images": IMAGE})):
        karat_command("diff", NET, dump, *inputs, status=2)


@pytest.mark.parametrize("suffix", ["_to_float", "_to_int8"])
def test_trtexec_appends_the_type_of_a_converted_tensor(tmp_path, inputs, suffix):
    dump = write_dump(
        "trtexec debug", tmp_path / "d", {k + suffix: v for k, v in healthy().items()}
    )
    assert len(karat_json("diff", NET, dump, *inputs)["tensors"]) == 5


def test_trtexec_remarks_on_a_shape_that_depends_on_data(tmp_path, inputs):
    remark = "[ Final shape is 1x2x6x8 reported by the output allocator.\n"
    text = trtexec_json({"scores": healthy()["scores"]}).replace(": [ ", f": {remark}")
    (tmp_path / "t.json").write_text(text)
    karat_command("diff", NET, tmp_path / "t.json", *inputs)
