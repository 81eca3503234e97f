/* Fuzzes the manifest of the version 1 bundle, through all of `karat verify` and the check before a
 * bundle is replaced. Run it from the top of the repository. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/fuzz/scratch_file.h"
#include "tools/formats/file.h"
#include "tools/model/audit.h"

static void link_fixture(void)
{
    Strings paths = {0};
    char *fixture = realpath("tests/data/golden/version_1", NULL);
    if (!fixture || !list_folder(fixture, &paths))
        abort();
    for (size_t i = 0; i < paths.count; i++) {
        char *link = format_text("%s/%s", scratch_folder(), file_name_of(paths.items[i]));
        if (!has_extension(link, ".json") && symlink(paths.items[i], link) != 0)
            abort();
        free(link);
    }
    strings_release(&paths);
    free(fixture);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static bool linked;
    if (!linked)
        link_fixture();
    linked = true;
    free(write_scratch_file("manifest.json", bytes, size));

    Audit audit = {0};
    audit_bundle(scratch_folder(), &(SessionOptions){.threads = 1, .memory_limit = 16 << 20},
                 &audit);
    strings_release(&audit.problems);
    karat_golden_check_folder(scratch_folder());
    return 0;
}
