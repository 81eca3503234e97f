"""Fourier transforms, windows, the mel matrix and n-gram counts."""

import numpy as np
import pytest
from onnx import TensorProto

from karat import InvalidModelError
from support import assert_close, assert_near_peak, random, run_node


def parts(z):
    return np.stack([z.real, z.imag], axis=-1)


@pytest.mark.parametrize("length", [1, 2, 3, 8, 11, 12, 400, 1024, 10007])
@pytest.mark.parametrize("axis", [0, -3])
def test_dft_cuts_or_pads_to_any_length(length, axis):
    x = random(11, 9, 2, 2, dtype=np.float64)
    z, along = x[..., 0] + 1j * x[..., 1], axis % 4
    for signal, inverse, onesided, expected in [
        (x, 0, 0, parts(np.fft.fft(z, length, along))),
        (x, 1, 0, parts(np.fft.ifft(z, length, along))),
        (x[..., :1], 0, 1, parts(np.fft.rfft(z.real, length, along))),
        (x, 1, 1, np.fft.irfft(z, length, along)[..., None]),
    ]:
        inputs = [signal, np.int64(length), np.int64(axis)]
        y = run_node("DFT", inputs, inverse=inverse, onesided=onesided, threads=2)
        assert_near_peak(y, expected, share=1e-14)


@pytest.mark.parametrize(("opset", "axis"), [(17, 1), (20, 2)])
def test_the_default_axis_of_dft_changed_in_opset_20(opset, axis):
    x = random(2, 3, 4, 1)
    assert_close(
        run_node("DFT", [x], opset=opset), parts(np.fft.fft(np.float64(x[..., 0]), axis=axis))
    )


@pytest.mark.parametrize("shape", [(2, 100), (2, 100, 1), (2, 100, 2)])
def test_stft_transforms_each_windowed_frame(shape, mode):
    x, window = random(*shape), random(20)
    is_complex = shape[-1] == 2
    z = x[..., 0] + 1j * x[..., 1] if is_complex else x.reshape(2, 100)
    frames = np.lib.stride_tricks.sliding_window_view(z, 20, axis=1)[:, ::7] * np.float64(window)
    expected = np.fft.fft(frames) if is_complex else np.fft.rfft(frames)
    y = run_node("STFT", [x, np.int64(7), window], onesided=int(not is_complex), mode=mode)
    assert_close(y, parts(expected))


@pytest.mark.parametrize("size", [0, 1, 2, 9, 400])
@pytest.mark.parametrize(
    ("op", "window"), [("HannWindow", np.hanning), ("BlackmanWindow", np.blackman)]
)
def test_windows_follow_numpy(op, window, size):
    for periodic, expected in enumerate([window(size), window(size + 1)[:-1]]):
        y = run_node(op, [np.int32(size)], periodic=periodic, output_datatype=TensorProto.DOUBLE)
        assert_close(y, expected, rtol=0, atol=1e-15)


def test_mel_bands_are_triangles_between_whole_bins():
    low, high = 2595 * np.log10(1 + np.float64([20, 7600]) / 700)
    hertz = 700 * (10 ** (np.linspace(low, high, 22, endpoint=False) / 2595) - 1)
    points = np.floor(513 * hertz / 16000)
    bands = [np.interp(np.arange(257), points[b : b + 3], [0, 1, 0]) for b in range(20)]
    y = run_node("MelWeightMatrix", [*np.int64([20, 512, 16000]), *np.float32([20, 7600])])
    assert_close(y, np.transpose(bands))


GRAMS = {
    "pool_int64s": [1, 2, 1, 2, 2, 2, 1, 1, 1],  # 1 and 2; 1 2 and 2 2; 1 1 1
    "ngram_counts": [0, 2, 6],
    "ngram_indexes": [0, 1, 2, 3, 5],
    "weights": [1.0, 2.0, 3.0, 4.0, 5.0],
    "min_gram_length": 1,
    "max_gram_length": 3,
    "max_skip_count": 1,
}


@pytest.mark.parametrize(
    ("weighting", "expected"),
    [("TF", [3, 2, 2, 1, 0, 1]), ("IDF", [1, 2, 3, 4, 0, 5]), ("TFIDF", [3, 4, 6, 4, 0, 5])],
)
def test_n_grams_are_counted_with_skips_and_weights(weighting, expected):
    y = run_node(
        "TfIdfVectorizer", [np.int32([[1, 2, 1, 2, 1], [7] * 5])], mode_=weighting, **GRAMS
    )
    assert_close(y, np.float32([expected, [0] * 6]))


SIGNAL, TOKENS = random(1, 8, 1), np.int32([1, 2])


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("DFT", [random(1, 8, 3)], {}, "last axis must be 1"),
        ("DFT", [SIGNAL, np.int64(0)], {}, "length of the transform is 0"),
        ("DFT", [SIGNAL, np.int64(2**62)], {}, "length of the transform"),
        ("DFT", [SIGNAL, None, np.int64(-1)], {}, "cannot be transformed"),
        ("DFT", [random(1, 8, 2)], {"onesided": 1}, "cannot be one-sided"),
        ("STFT", [SIGNAL, np.int64(0)], {}, "frame_step is 0"),
        ("STFT", [SIGNAL, np.int64(1), random(9)], {}, "a frame has 9 samples"),
        ("STFT", [SIGNAL, np.int64(1), random(3), np.int64(4)], {}, "window must have the shape 4"),
        ("HannWindow", [np.int64(-1)], {}, "-1"),
        ("MelWeightMatrix", [*np.int64([2, 8, 0]), *np.float32([0, 1])], {}, "sample_rate is 0"),
        ("MelWeightMatrix", [*np.int64([2, 8, 8]), *np.float32([0, np.nan])], {}, "cannot run"),
        ("TfIdfVectorizer", [TOKENS], GRAMS | {"ngram_counts": [0, 2, 99]}, "whole n-grams"),
        ("TfIdfVectorizer", [TOKENS], GRAMS | {"ngram_indexes": [0, 1, 2, 3, -1]}, "holds -1"),
        ("TfIdfVectorizer", [TOKENS], GRAMS | {"min_gram_length": 0}, "min_gram_length"),
    ],
)
def test_a_bad_node_is_refused_with_the_reason(op, inputs, attributes, message):
    with pytest.raises(InvalidModelError, match=message):
        run_node(op, inputs, **attributes)
