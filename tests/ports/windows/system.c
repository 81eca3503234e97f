/* What core/system/windows/ does that no model shows. Its argument is an empty folder. */
#include <fenv.h>
#include <immintrin.h>
#include <karat.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/system/clock.h"
#include "core/system/decimal.h"
#include "core/system/files.h"
#include "core/system/float_mode.h"
#include "core/system/host.h"
#include "core/system/team.h"
#include "core/system/windows/wide.h"

double fma_in_software(double a, double b, double c);

#define EXPECT(condition)                                                               \
    do {                                                                                \
        if (!(condition)) {                                                             \
            printf("line %d: not %s (%s)\n", __LINE__, #condition, karat_last_error()); \
            exit(EXIT_FAILURE);                                                         \
        }                                                                               \
    } while (0)

static uint64_t draw(void)
{
    static uint64_t state = 1;
    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

/* Those with few digits make ties, and the ends of the range make subnormals and overflows. */
static double awkward_number(void)
{
    static const double special[] = {0, INFINITY, NAN, 0x1p-1074, 0x1.fffffffffffffp1023, 1};
    double digits = (double)(draw() >> (11 + (draw() % 2 ? draw() % 53 : 0)));
    int exponent = draw() % 2 ? (int)(draw() % 128) - 90 : (int)(draw() % 2100) - 1130;
    double size = draw() % 16 ? ldexp(digits, exponent) : special[draw() % 6];
    return draw() % 2 ? size : -size;
}

__attribute__((target("fma"))) static void fma_in_software_is_the_instruction(void)
{
    for (int i = 0; i < 300000; i++) {
        double a = awkward_number(), b = awkward_number(), c = i % 4 ? awkward_number() : -(a * b);
        double ours = fma_in_software(a, b, c);
        double right = _mm_cvtsd_f64(_mm_fmadd_sd(_mm_set_sd(a), _mm_set_sd(b), _mm_set_sd(c)));
        EXPECT(isnan(right) ? isnan(ours) : ours == right && !signbit(ours) == !signbit(right));
    }
}

static void the_callers_rounding_is_set_aside(void)
{
    double (*volatile to_whole)(double) = rint;
    fesetround(FE_UPWARD);
    FloatMode callers = float_mode_enter(false);
    EXPECT(to_whole(2.25) == 2);
    float_mode_restore(callers);
    EXPECT(to_whole(2.25) == 3);
    fesetround(FE_TONEAREST);
}

static void the_decimal_mark_is_a_point(void)
{
    char *end;
    double value;
    EXPECT(setlocale(LC_ALL, "German") && *localeconv()->decimal_point == ',');
    EXPECT(!read_decimal("0.5,2", &end, &value) && value == 0.5 && strcmp(end, ",2") == 0);
    EXPECT(!read_decimal("3,25", &end, &value) && value == 3 && strcmp(end, ",25") == 0);
    setlocale(LC_ALL, "C");
}

static void meet(void *present, int thread)
{
    *(atomic_int *)present |= 1 << thread;
    for (double end = clock_seconds() + 60; *(atomic_int *)present != 7 && clock_seconds() < end;)
        Sleep(1);
}

static void three_threads_work_at_once(void)
{
    for (int round = 0; round < 3; round++) {
        atomic_int present = 0;
        team_run(3, meet, &present);
        EXPECT(present == 7);
        Sleep(5); /* they fall asleep */
    }
}

static void a_mapped_file_cannot_be_written(void)
{
    static char contents[MAP_FROM_BYTES];
    char path[] = "large";
    Buffer *buffer;
    EXPECT(!file_create(path, "a", 1, contents, sizeof contents));
    EXPECT(!buffer_map_file(path, &buffer) && buffer->mapped);
    buffer_drop_pages(buffer, buffer->data, buffer->bytes);
    EXPECT(buffer->bytes == sizeof contents + 1 && *(char *)buffer->data == 'a');
    EXPECT(path_open(path, GENERIC_WRITE, SHARE_ALL) == INVALID_HANDLE_VALUE);
    buffer_release(buffer);

    HANDLE writer = path_open(path, GENERIC_WRITE, SHARE_ALL);
    EXPECT(writer != INVALID_HANDLE_VALUE);
    EXPECT(!buffer_map_file(path, &buffer) && !buffer->mapped && *(char *)buffer->data == 'a');
    buffer_release(buffer);
    CloseHandle(writer);
    EXPECT(remove(path) == 0);
}

static void no_hash(const void *bytes, size_t size, unsigned char *digest)
{
    (void)bytes, (void)size;
    memset(digest, 0, 32);
}

static karat_status write_bundle(karat_session *session, const char *folder, int sets)
{
    karat_golden *golden = NULL;
    karat_status status = karat_golden_create(session, folder, "pb", no_hash, &golden);
    for (int i = 0; i < sets && !status; i++)
        status = karat_golden_add(golden, NULL);
    status = status ? status : karat_golden_finish(golden);
    karat_golden_free(golden);
    return status;
}

static Status count_entry(void *count, const char *name, bool is_folder)
{
    (void)name, (void)is_folder;
    ++*(int *)count;
    return STATUS_OK;
}

static void a_bundle_replaces_only_a_bundle(karat_model *model)
{
    karat_session *session;
    karat_tensor *images;
    EXPECT(!karat_session_create(model, &session));
    EXPECT(!karat_tensor_create(KARAT_FLOAT32, 4, (int64_t[]){1, 3, 6, 8}, &images));
    EXPECT(!karat_session_set_input(session, "images", images));

    EXPECT(!write_bundle(session, "новая\\金", 2));
    EXPECT(GetFileAttributesW(L"новая\\金\\test_data_set_1\\output_0.pb") != (DWORD)-1);
    EXPECT(!write_bundle(session, "новая/金/", 1));
    int entries = 0; /* two folders, the model, the manifest, and a set with two files */
    EXPECT(!folder_walk(".", count_entry, &entries) && entries == 7);

    char notes[] = "новая/金/test_data_set_0/é.txt";
    EXPECT(!file_create(notes, "", 0, "mine", 4));
    EXPECT(write_bundle(session, "новая/金", 1) == KARAT_IO_ERROR);
    EXPECT(strstr(karat_last_error(), "test_data_set_0/é.txt") && path_is_regular_file(notes));
    folder_remove("новая");
    EXPECT(folder_is_vacant("."));
}

int main(int count, char **arguments)
{
    karat_model *model;
    EXPECT(!karat_model_open("tests/data/golden/version_1/model.onnx", &model));
    EXPECT(count == 2 && SetCurrentDirectoryA(arguments[1]));
    if (__builtin_cpu_supports("fma"))
        fma_in_software_is_the_instruction();
    the_callers_rounding_is_set_aside();
    the_decimal_mark_is_a_point();
    three_threads_work_at_once();
    a_mapped_file_cannot_be_written();
    a_bundle_replaces_only_a_bundle(model);
    puts("all is well");
    return EXIT_SUCCESS;
}
