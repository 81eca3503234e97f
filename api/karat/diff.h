/* Golden outputs, and judging another runtime's tensors against them. See docs/golden.md.
 * Included by karat.h.
 *
 * Everything here takes the model, the inputs, the threads, the instruction set and the seed from a
 * session, which must outlive it. The session's mode, selection and results are left alone. */
#ifndef KARAT_DIFF_H
#define KARAT_DIFF_H

#ifndef KARAT_H
#error "include karat.h instead"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Bug or rounding? Create, add their tensors, run, then read the results. */

typedef struct karat_diff karat_diff;

typedef enum {
    KARAT_VERDICT_ROUNDING,
    KARAT_VERDICT_BUG,
    KARAT_VERDICT_UNDECIDED, /* rounding is so large here that a bug could hide under it */
    KARAT_VERDICT_SKIPPED    /* of one tensor: an earlier fault spoiled what it is made from */
} karat_verdict;

KARAT_API const char *karat_verdict_name(karat_verdict verdict); /* "rounding" */

/* The score over which an error is more than rounding explains. */
#define KARAT_DIFF_LIMIT 16

/* The same for the drift, which counts in arithmetics coarser than float32. */
#define KARAT_DIFF_DRIFT_LIMIT 3

/* One dumped tensor. Its *segment* is the nodes that make it from the nearest dumped tensors. */
typedef struct {
    const char *name;       /* in the model */
    const char *their_name; /* in the dump */
    const char *node, *op;  /* that makes it; "" for an input or an initializer */
    const char *shape;      /* "1x64x26x26" */
    int64_t segment_nodes;  /* not counting those that make constants */
    karat_verdict verdict;

    /* Accumulated: against the whole model in float64. `relative_error` is rms_error over the RMS
     * of the expected values. */
    double max_error, rms_error, relative_error, cosine;

    /* Local: against the segment in float64, fed with their tensors. The first three are RMS values
     * over that of the expected values. With a plain threshold, the limit of `score` is 1. */
    double local_error, noise;
    double resolution; /* the smallest fault that would show */
    double score;      /* the worst element's error, in units of its own rounding noise */
    int64_t count, over_limit;

    /* The narrowest arithmetic that explains it, named as for karat_diff_set_precision. Of a bug,
     * the one that its figures suppose. "" where no arithmetic was supposed. */
    const char *precision;
    double drift;   /* the RMS error of the worst channel or column, in units of its noise */
    double clipped; /* the share of its elements that the ends of an int8 range cut off */
} karat_diff_tensor_info;

/* A tensor with a bug. */
typedef struct {
    const karat_diff_tensor_info *tensor;
    const char *node, *op; /* the node that a hint blames, or else the tensor's own */
    const char *segment;   /* "Conv_151 > Sigmoid_152 > Mul_153, from \"827\"" */
    const char *worst_at;  /* "[0,49,3,25]"; "" if the shapes differ */
    double worst_theirs, worst_expected;
    size_t hint_count;
    const char *const *hints;

    /* float32: each element's score, in the tensor's shape. NULL if the shapes differ. */
    const karat_tensor *scores;

    const char *cause; /* the hint that names the likely cause, or "" */
} karat_diff_fault;

typedef struct {
    karat_verdict verdict;
    const char *precision;        /* the coarsest: "f16"; "" if unknown, or with a threshold */
    const char *precision_reason; /* "guessed: the values fit f16" */
    double limit;                 /* of the scores */
    const karat_diff_fault *first_fault; /* NULL unless the verdict is KARAT_VERDICT_BUG */

    size_t tensor_count; /* see karat_diff_tensor */
    size_t unmatched_count, dump_next_count, note_count;
    const char *const *unmatched; /* their names that were left out */
    const char *const *dump_next; /* the model's tensors that would narrow the search */
    const char *const *notes;

    /* When only final outputs were dumped and their precision is unknown: the verdict for each. */
    size_t candidate_count;
    const char *const *candidate_precisions;
    const karat_verdict *candidate_verdicts;

    const char *text; /* the whole report, for a terminal: control characters are escaped */

    const char *headline; /* one sentence: the verdict, the layer and the likely cause */
    const char *remedy;   /* what would decide an undecided verdict; otherwise "" */

    /* The bug with the highest score, which may be first_fault; and all of them, highest first. */
    const karat_diff_fault *worst_fault;
    size_t fault_count;
    const karat_diff_tensor_info *const *faults;

    /* What changed in the answer of a detector, a pose model or a classifier. */
    const char *task; /* "detect", "pose" or "classify"; "" if the outputs were not decoded */
    int answer_changed;
    size_t answer_count;
    const char *const *answer; /* a summary, then a line for each change */
} karat_diff_report;

KARAT_API karat_status karat_diff_create(karat_session *session, karat_diff **diff);
KARAT_API void karat_diff_free(karat_diff *diff);

/* Adds one of their tensors, as karat_tensor_keep keeps it. `name` may be sanitised or prefixed, or
 * a node's, or a PyTorch module's. A flat tensor takes the shape that the model gives it. `digits`
 * is the number of significant digits if the values passed through text, and otherwise 0. A dumped
 * input of the model is used where the session has no feed for it. */
KARAT_API karat_status karat_diff_add(karat_diff *diff, const char *name,
                                      const karat_tensor *tensor, int digits);

/* Adds a copy of bytes that come with no type or shape; both follow from the model and the size. */
KARAT_API karat_status karat_diff_add_bytes(karat_diff *diff, const char *name, const void *bytes,
                                            size_t size);

/* Adds what KARAT_FAST computes, in place of a dump. */
KARAT_API karat_status karat_diff_add_fast(karat_diff *diff);

/* Says that what they call `their_name` is the model's tensor `name`. */
KARAT_API karat_status karat_diff_map(karat_diff *diff, const char *their_name, const char *name);

/* The coarsest arithmetic that a layer of theirs may use. From the finest: "f64", "f32", "tf32",
 * "f16", "f16acc", "bf16" and "int8". NULL allows any for which the dump holds evidence. */
KARAT_API karat_status karat_diff_set_precision(karat_diff *diff, const char *precision);

/* Judges by |theirs - expected| <= atol + rtol * |expected|, on the accumulated error, instead. */
KARAT_API karat_status karat_diff_set_tolerance(karat_diff *diff, double rtol, double atol);

/* How to decode the outputs, to say what changed in the answer: "detect", "pose", "classify" or
 * "none". NULL, the default, goes by the outputs' shapes. */
KARAT_API karat_status karat_diff_set_task(karat_diff *diff, const char *task);

/* A choice for that decoding, as a karat_setting gives it: "conf", "0.5". */
KARAT_API karat_status karat_diff_set_decoding(karat_diff *diff, const char *name,
                                               const char *value);

/* Is told, on the caller's thread, how far a stage of a long job has come. */
typedef void karat_progress(void *user, const char *stage, size_t done, size_t total);
KARAT_API void karat_diff_watch(karat_diff *diff, karat_progress *progress, void *user);

/* Judges the dump, once. A bug is a result, not a failure; a dump with nothing matched is
 * KARAT_BAD_INPUT. The report lasts as long as `diff`. */
KARAT_API karat_status karat_diff_run(karat_diff *diff, const karat_diff_report **report);

/* How many of their names karat_diff_run has matched, whether or not it then failed. */
KARAT_API size_t karat_diff_match_count(const karat_diff *diff);

/* The matched tensors, in graph order. An index past the end gives NULL. */
KARAT_API const karat_diff_tensor_info *karat_diff_tensor(const karat_diff *diff, size_t index);

/* Writes the first fault's segment as an ONNX test case: their tensors as its inputs, the exact
 * result as its output. `folder` must not exist, or be empty; it appears whole or not at all. */
KARAT_API karat_status karat_diff_extract(karat_diff *diff, const char *folder);

/* ---- What a lower precision would cost */

typedef struct {
    const char *name;      /* of the tensor */
    const char *node, *op; /* that makes it */
    double largest;        /* magnitude, in float64 */

    /* Relative RMS errors against float64: with this node alone in the lower precision, and with
     * the whole model in it. Infinite after an overflow. */
    double local_error, accumulated_error;

    /* What passes the type's range, where `largest` is its size: "the result", "a weight" or "a
     * square inside the norm". Otherwise "". */
    const char *overflow;
} karat_loss;

typedef struct karat_precision_report {
    const karat_loss *first_overflow; /* or NULL */
    size_t loss_count;
    const karat_loss *const *losses; /* every float tensor, the greatest local error first */
    const char *text;                /* as karat_diff_report.text */
} karat_precision_report;

/* Runs the model on the session's inputs, in `precision` and in float64. */
KARAT_API karat_status karat_precision_check(karat_session *session, karat_precision precision,
                                             karat_precision_report **report);
KARAT_API void karat_precision_report_free(karat_precision_report *report);

/* ---- Which layers to keep in float32. Create, feed the session and add for each set of inputs,
 * then run. */

typedef struct karat_advice karat_advice;

typedef struct {
    const char *node, *op;
    double cost; /* the error with this layer alone in the lower precision; NaN if not measured */
} karat_layer;

/* An *error* is that of the worst output on the worst set of inputs: its RMS error over its RMS.
 * With rtol or atol it is the worst element's error over what they allow. */
typedef struct {
    double tolerance;
    double error_before, error_after; /* with no layer kept, and with `layers` kept */
    int reached;                      /* error_after is within the tolerance */

    /* For f16 and bf16, the layers to keep, in graph order. For int8, every quantised layer, the
     * costliest first; none is kept, so the two errors are the same. */
    size_t layer_count;
    const karat_layer *const *layers;

    const char *trtexec; /* its flags for that list; "" if there is nothing to keep */
    const char *text;    /* as karat_diff_report.text */
} karat_advice_report;

/* `precision` is "f16" or "bf16", or "int8" for a model with QuantizeLinear nodes. */
KARAT_API karat_status karat_advice_create(karat_session *session, const char *precision,
                                           karat_advice **advice);
KARAT_API void karat_advice_free(karat_advice *advice);

/* The error to stay within: 0.01 unless it is set. If `rtol` or `atol` is not 0, each element must
 * stay within atol + rtol * |expected| instead. */
KARAT_API karat_status karat_advice_set_tolerance(karat_advice *advice, double error, double rtol,
                                                  double atol);
KARAT_API void karat_advice_watch(karat_advice *advice, karat_progress *progress, void *user);

/* Takes the session's inputs as one more set. */
KARAT_API karat_status karat_advice_add(karat_advice *advice);

/* Searches, once, by emulation. The report lasts as long as `advice`. */
KARAT_API karat_status karat_advice_run(karat_advice *advice, const karat_advice_report **report);

/* ---- Golden bundles. Create, feed the session and add for each set of inputs, then finish. */

typedef struct karat_golden karat_golden;

/* Writes the SHA-256 of `size` bytes to 32 bytes at `digest`. The library links no cryptography, so
 * the caller lends its own. */
typedef void karat_sha256(const void *bytes, size_t size, unsigned char *digest);

/* `format` is "pb", "npy" or "raw". The bundle is made in KARAT_EXACT, at the session's precision.
 * `folder` must not exist, be empty or hold an earlier bundle, which is replaced at the end. */
KARAT_API karat_status karat_golden_create(karat_session *session, const char *folder,
                                           const char *format, karat_sha256 *sha256,
                                           karat_golden **golden);

/* Fails if karat_golden_create would refuse the folder for what it holds. */
KARAT_API karat_status karat_golden_check_folder(const char *folder);

/* Has each set that is added from now on hold the intermediate `name`, or all of them for NULL. */
KARAT_API karat_status karat_golden_include(karat_golden *golden, const char *name);

/* Runs the session's inputs and writes them, with the results, as the next data set. `label` says
 * where they came from; it may be NULL. After a failure the bundle cannot be finished. */
KARAT_API karat_status karat_golden_add(karat_golden *golden, const char *label);

/* Puts the bundle in place. Until then nothing is at `folder` but what was there before. */
KARAT_API karat_status karat_golden_finish(karat_golden *golden);

/* Discards a bundle that was not finished. */
KARAT_API void karat_golden_free(karat_golden *golden);

/* The hash that a manifest records for a tensor: 64 hexadecimal digits and a terminator. */
KARAT_API karat_status karat_golden_hash(const karat_tensor *tensor, karat_sha256 *sha256,
                                         char *hex);

/* The files that a bundle holds for a model: "model.onnx", then those of its external data. An
 * index past the end gives NULL. */
KARAT_API const char *karat_golden_model_file(const karat_model *model, size_t index);

/* ---- Files, written as bundles write theirs */

/* A bundle's .npy headers are punctuated a little differently from NumPy's own. */
enum { KARAT_NPY_OF_BUNDLE = 1 };

/* Writes a tensor as a .npy file. A type that NumPy lacks is written, with the same values, as
 * float32, int8 or uint8. */
KARAT_API karat_status karat_tensor_write_npy(const karat_tensor *tensor, unsigned flags,
                                              karat_writer *write, void *user);

/* Moves a finished file or folder to `destination`, on the same file system. It takes the
 * permissions of what it replaces. A folder replaces only what karat_golden_check_folder allows.
 * After a failure the old one is where it was, or else where the message says. */
KARAT_API karat_status karat_put_in_place(const char *made, const char *destination);

#ifdef __cplusplus
}
#endif

#endif
