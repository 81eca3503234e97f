"""The installed wheel, in a Python for Windows. Run it from the top of the repository."""

import json
import shutil
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import karat
from karat._library import library_path

BUNDLE = Path("tests/data/golden/version_1")
FEEDS = [{"images": np.load(BUNDLE / f"test_data_set_{i}/input_0.npy")} for i in range(2)]
GOLDEN = [np.load(BUNDLE / f"test_data_set_{i}/output_0.npy") for i in range(2)]


def hashes(bundle):
    sets = json.loads((bundle / "manifest.json").read_text())["data_sets"]
    return [each["sha256"] for data in sets for each in data["inputs"] + data["outputs"]]


class Wheel(unittest.TestCase):
    def test_it_loads_its_own_dll(self):
        self.assertEqual(sys.platform, "win32")
        self.assertTrue(Path(karat.__file__).with_name("karat.dll").samefile(library_path()))

    def test_exact_gives_the_golden_bits(self):
        session = karat.InferenceSession(BUNDLE / "model.onnx", mode="exact")
        for feeds, golden in zip(FEEDS, GOLDEN, strict=True):
            self.assertEqual(session.run(None, feeds)[0].tobytes(), golden.tobytes())

    def test_fast_serves_several_threads(self):
        session = karat.InferenceSession(BUNDLE / "model.onnx", threads=2)
        with ThreadPoolExecutor(3) as pool:
            results = list(pool.map(lambda feeds: session.run(None, feeds)[0], FEEDS * 10))
        np.testing.assert_allclose(results, GOLDEN * 10, atol=1e-5)

    def test_a_bundle_written_here_has_the_hashes_of_the_one_from_linux(self):
        with tempfile.TemporaryDirectory(suffix="é形") as folder:
            model = shutil.copy(BUNDLE / "model.onnx", folder)
            karat.golden(model, FEEDS, Path(folder, "золото"))
            self.assertEqual(hashes(Path(folder, "золото")), hashes(BUNDLE))

    def test_a_failure_is_an_exception(self):
        with self.assertRaisesRegex(karat.FileError, "形.onnx"):
            karat.InferenceSession("形.onnx")


unittest.main()
