"""The backend tests that Karat does not pass, each with its reason. One that passes fails the run.

Where there is a `refusal`, the model must be refused with a message that matches it. Otherwise it
must run, and give the right shapes and types. An exclusion of node/NAME holds for newest/NAME too,
unless it is `outdated`.
"""

import itertools
from dataclasses import dataclass


@dataclass(frozen=True)
class Exclusion:
    reason: str
    refusal: str | None
    names: str
    modes: tuple[str, ...] = ("exact", "fast")
    outdated: bool = False  # the newest onnx has corrected the test
    may_pass: bool = False  # the expected values vary with the machine that generates them

    @property
    def tests(self):
        return self.names.split()


def spell_out(pattern, *choices):
    return " ".join(pattern.format(*each) for each in itertools.product(*choices))


SMALL_INTEGER_CASTS = spell_out(
    "newest/test_{0[0]}_{1}_to_{2}{0[1]}",
    [("cast", ""), ("castlike", ""), ("castlike", "_expanded")],
    ["FLOAT", "FLOAT16"],
    ["INT2", "INT4", "UINT2", "UINT4"],
)
SMALL_LOG_PROBABILITY = "newest/test_logsoftmax_small_log_probability_float{}_axis_{}{}"

EXCLUSIONS = [
    Exclusion(
        reason="Training: optimisers and gradients.",
        refusal=r"ai\.onnx\.preview\.training",
        names="""
        node/test_adagrad node/test_adagrad_multiple node/test_adam node/test_adam_multiple
        node/test_momentum node/test_momentum_multiple node/test_nesterov_momentum
        simple/test_gradient_of_add simple/test_gradient_of_add_and_mul
        """,
    ),
    Exclusion(
        reason="Classical machine learning is no part of a neural network engine.",
        refusal=r"ai\.onnx\.ml",
        names="""
        node/test_ai_onnx_ml_array_feature_extractor node/test_ai_onnx_ml_binarizer
        node/test_ai_onnx_ml_label_encoder_string_int
        node/test_ai_onnx_ml_label_encoder_string_int_no_default
        node/test_ai_onnx_ml_label_encoder_tensor_mapping
        node/test_ai_onnx_ml_label_encoder_tensor_value_only_mapping
        node/test_ai_onnx_ml_tree_ensemble_set_membership
        node/test_ai_onnx_ml_tree_ensemble_single_tree
        """,
    ),
    Exclusion(
        reason="Operators in preview are not yet part of the standard.",
        refusal=r"ai\.onnx\.preview",
        names="""
        node/test_flexattention node/test_flexattention_causal_mask
        node/test_flexattention_diff_head_sizes node/test_flexattention_double
        node/test_flexattention_fp16 node/test_flexattention_gqa node/test_flexattention_prob_mod
        node/test_flexattention_relative_positional node/test_flexattention_scaled
        node/test_flexattention_score_mod node/test_flexattention_soft_cap
        """,
    ),
    Exclusion(
        reason="Karat holds no strings.",
        refusal="(?i)string|RegexFullMatch",
        names="""
        node/test_equal_string node/test_equal_string_broadcast node/test_regex_full_match_basic
        node/test_regex_full_match_email_domain node/test_regex_full_match_empty
        node/test_string_concat node/test_string_concat_broadcasting
        node/test_string_concat_empty_string node/test_string_concat_utf8
        node/test_string_concat_zero_dimensional node/test_string_split_basic
        node/test_string_split_consecutive_delimiters node/test_string_split_empty_string_delimiter
        node/test_string_split_empty_tensor node/test_string_split_maxsplit
        node/test_string_split_no_delimiter
        node/test_strnormalizer_export_monday_casesensintive_lower
        node/test_strnormalizer_export_monday_casesensintive_nochangecase
        node/test_strnormalizer_export_monday_casesensintive_upper
        node/test_strnormalizer_export_monday_empty_output
        node/test_strnormalizer_export_monday_insensintive_upper_twodim
        node/test_strnormalizer_nostopwords_nochangecase
        simple/test_strnorm_model_monday_casesensintive_lower
        simple/test_strnorm_model_monday_casesensintive_nochangecase
        simple/test_strnorm_model_monday_casesensintive_upper
        simple/test_strnorm_model_monday_empty_output
        simple/test_strnorm_model_monday_insensintive_upper_twodim
        simple/test_strnorm_model_nostopwords_nochangecase
        """,
    ),
    Exclusion(
        reason="Decoding images belongs to the caller: the library links no codec.",
        refusal="ImageDecoder",
        names="""
        node/test_image_decoder_decode_bmp_rgb node/test_image_decoder_decode_jpeg2k_rgb
        node/test_image_decoder_decode_jpeg_bgr node/test_image_decoder_decode_jpeg_grayscale
        node/test_image_decoder_decode_jpeg_rgb node/test_image_decoder_decode_png_rgb
        node/test_image_decoder_decode_pnm_rgb node/test_image_decoder_decode_tiff_rgb
        node/test_image_decoder_decode_webp_rgb
        """,
    ),
    Exclusion(
        reason="Random draws: the expected values come from NumPy's generator.",
        refusal=None,
        names="""
        node/test_bernoulli node/test_bernoulli_double node/test_bernoulli_double_expanded
        node/test_bernoulli_expanded node/test_bernoulli_seed node/test_bernoulli_seed_expanded
        node/test_training_dropout node/test_training_dropout_default
        node/test_training_dropout_default_mask node/test_training_dropout_mask
        """,
    ),
    Exclusion(
        reason="The expected values hold 1.9e-7 where the answer is 0. A test shows it.",
        refusal=None,
        names="node/test_dft_inverse node/test_dft_inverse_opset19",
    ),
    Exclusion(
        reason="The expected values align the corners of a fractional size, unlike the standard.",
        refusal=None,
        names="""
        node/test_resize_downsample_scales_cubic_align_corners
        node/test_resize_downsample_scales_linear_align_corners
        """,
        outdated=True,
    ),
    Exclusion(
        reason="The expected values count ceil_mode's overhang as padding. The pinned version of "
        "this test does not, and nor does ONNX Runtime.",
        refusal=None,
        names="newest/test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    ),
    Exclusion(
        reason="The standard leaves a float outside the range of an integer undefined, and the "
        "expected values follow the version of ml_dtypes. A test compares those inside it.",
        refusal=None,
        names=SMALL_INTEGER_CASTS,
        may_pass=True,
    ),
    Exclusion(
        reason="The expected values are those of LogSoftmax as one node. Spelled out, it stores "
        "1 + a tiny sum, which rounds to 1 before the logarithm is taken.",
        refusal=None,
        names=spell_out(
            SMALL_LOG_PROBABILITY, [32, 64], [-1, 0, 1], ["_expanded", "_expanded_ver18"]
        ),
    ),
    Exclusion(
        reason="The same in float16, where `fast` passes because it holds that sum in float32.",
        refusal=None,
        names=spell_out(SMALL_LOG_PROBABILITY, [16], [-1, 0, 1], ["_expanded", "_expanded_ver18"]),
        modes=("exact",),
    ),
    Exclusion(
        reason="`fast` spells LogSoftmax out in float32, and so gives 0 for a result of -3e-8.",
        refusal=None,
        names=spell_out(SMALL_LOG_PROBABILITY, [32], [-1, 0, 1], [""])
        + spell_out(" newest/test_sce_small_loss_float32_{}_expanded", ["mean", "none", "sum"]),
        modes=("fast",),
    ),
    Exclusion(
        reason="The expected values are those of Attention as one node in float16. Spelled out, "
        "it rounds in other places, and two outputs move by two units in the last place.",
        refusal=None,
        names="newest/test_attention_4d_causal_fp16_expanded",
        may_pass=True,
    ),
]
