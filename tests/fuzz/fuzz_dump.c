/* Fuzzes the readers of dumps and of --map, and judges what they accept. The first byte chooses
 * the kind of file. Run it from the top of the repository. */
#include <stdlib.h>

#include "tests/fuzz/scratch_file.h"
#include "tests/support/exercise.h"
#include "tools/formats/name_map.h"
#include "tools/render/diff/report.h"

static void judge(karat_session *session, const TheirDump *dump, const char *map)
{
    karat_diff *diff;
    const karat_diff_report *report;
    if (karat_diff_create(session, &diff) == KARAT_OK && (!map || apply_map(map, dump, diff)) &&
        hand_over_dump(dump, diff) && karat_diff_run(diff, &report) == KARAT_OK) {
        json_decref(report_json(diff, report));
        if (!write_page("/dev/null", "title", diff, report))
            abort();
    }
    karat_diff_free(diff);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const names[] = {"dump.json", "dump.npz",   "scores.npy",
                                        "scores.pb", "scores.bin", "map.txt"};
    static karat_model *model;
    if (!model && karat_model_open("tests/data/golden/net.onnx", &model) != KARAT_OK)
        abort();
    if (size == 0)
        return 0;
    const char *name = names[bytes[0] % LENGTH(names)];
    char *path = write_scratch_file(name, bytes + 1, size - 1);

    karat_set_memory_limit(16 << 20);
    karat_session *session;
    if (karat_session_create(model, &session) != KARAT_OK)
        abort();
    karat_session_set_threads(session, 1);
    if (bytes[0] < 128) /* otherwise the dump must bring the input */
        feed_generated(session, 1, 0);

    TheirDump dump = {0};
    bool is_map = has_extension(name, ".txt");
    if (read_dump(is_map ? "tests/data/golden/version_1/test_data_set_0/output_0.npy" : path,
                  &dump))
        judge(session, &dump, is_map ? path : NULL);
    release_dump(&dump);
    karat_session_free(session);
    free(path);
    return 0;
}
