/* What only a C caller can do to the vision interface. tests/vision/ checks its numbers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#undef fail /* core/error.h has its own */
#include "api/karat.h"
#include "core/memory.h"

#define SYNTHETIC(name) "tests/data/synthetic/" name "/model.onnx"

static const uint8_t PIXELS[] = {1, 2, 3, 4, 5, 6, 99, 99, 7, 8, 9, 10, 11, 12};
static const karat_image PADDED_ROWS = {PIXELS, .width = 2, .height = 2, .row_bytes = 8};

static karat_session *open_session(const char *path)
{
    karat_model *model;
    karat_session *session;
    assert_int_equal(karat_model_open(path, &model), KARAT_OK);
    assert_int_equal(karat_session_create(model, &session), KARAT_OK);
    assert_int_equal(karat_session_set_threads(session, 1), KARAT_OK);
    karat_model_free(model);
    return session;
}

static void rows_may_be_padded(void **state)
{
    (void)state;
    karat_value_info input = {
        .name = "x", .type = KARAT_UINT8, .rank = 3, .dims = (int64_t[]){2, 2, 3}};
    karat_tensor *tensor;
    assert_int_equal(karat_image_to_tensor(&PADDED_ROWS, &input, NULL, 0, &tensor, NULL), KARAT_OK);
    const uint8_t packed[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    assert_memory_equal(karat_tensor_data(tensor), packed, sizeof packed);
    karat_tensor_free(tensor);
}

static void samples_may_have_sixteen_bits(void **state)
{
    (void)state;
    const uint16_t samples[] = {1, 300, 65535, 99, 4, 5, 40000, 99};
    karat_image image = {(const uint8_t *)samples, .width = 1, .height = 2, .row_bytes = 8};
    karat_value_info input = {
        .name = "x", .type = KARAT_UINT16, .rank = 3, .dims = (int64_t[]){2, 1, 3}};
    const karat_setting bits = {"bits", "16"};
    karat_tensor *tensor;
    assert_int_equal(karat_image_to_tensor(&image, &input, &bits, 1, &tensor, NULL), KARAT_OK);
    const uint16_t packed[] = {1, 300, 65535, 4, 5, 40000};
    assert_memory_equal(karat_tensor_data(tensor), packed, sizeof packed);
    karat_tensor_free(tensor);

    image.row_bytes = 7;
    assert_int_equal(karat_image_to_tensor(&image, &input, &bits, 1, &tensor, NULL),
                     KARAT_BAD_INPUT);
}

static void misuse_is_an_error(void **state)
{
    (void)state;
    karat_session *session = open_session(SYNTHETIC("yolox_s"));
    karat_vision *vision;
    const karat_setting foreign = {"skeleton", "coco"};
    assert_int_equal(karat_vision_create(session, KARAT_DETECT, &foreign, 1, &vision),
                     KARAT_BAD_INPUT);
    assert_non_null(strstr(karat_last_error(), "skeleton"));
    assert_null(vision);

    size_t count;
    assert_int_equal(karat_vision_create(session, KARAT_DETECT, NULL, 0, &vision), KARAT_OK);
    assert_int_equal(karat_classify(vision, &PADDED_ROWS, &count), KARAT_BAD_INPUT);
    assert_int_equal(karat_detect(vision, &(karat_image){PIXELS, 0, 2, 0}, &count),
                     KARAT_BAD_INPUT);
    assert_int_equal(karat_detect(vision, &(karat_image){PIXELS, 2, 2, 5}, &count),
                     KARAT_BAD_INPUT);
    assert_null(karat_vision_finding(vision, 0));
    assert_null(karat_vision_keypoints(vision, 0));
    assert_int_equal(karat_vision_set_bits(vision, 12), KARAT_BAD_INPUT);

    const karat_mask *mask;
    assert_int_equal(karat_detect(vision, &PADDED_ROWS, &count), KARAT_OK);
    assert_int_equal(karat_vision_gives(vision), KARAT_GIVES_BOXES);
    assert_int_equal(karat_vision_mask(vision, 0, &mask), KARAT_OK);
    assert_null(mask);
    assert_null(karat_vision_oriented_box(vision, 0));
    assert_null(karat_vision_skeleton(vision));
    karat_vision_free(vision);
    karat_session_free(session);
}

static karat_status do_task(karat_session *session, karat_task task)
{
    karat_vision *vision;
    karat_tensor *map = NULL;
    size_t count;
    karat_status status = karat_vision_create(session, task, NULL, 0, &vision);
    if (status == KARAT_OK)
        status = task == KARAT_DETECT     ? karat_detect(vision, &PADDED_ROWS, &count)
                 : task == KARAT_CLASSIFY ? karat_classify(vision, &PADDED_ROWS, &count)
                 : task == KARAT_DEPTH
                     ? karat_depth(vision, &PADDED_ROWS, &map)
                     : karat_pose(vision, &PADDED_ROWS, &(karat_box){0, 0, 2, 2}, 1);
    karat_tensor_free(map);
    karat_vision_free(vision);
    return status;
}

/* The first and the last allocations of a task are its own; those between are the session's. */
static void fail_each_allocation(const char *path, karat_task task)
{
    enum { FIRST = 16, LAST = 4 };
    size_t before = memory_in_use();
    karat_session *session = open_session(path);
    assert_int_equal(do_task(session, task), KARAT_OK);
    int64_t start = memory_allocation_count();
    assert_int_equal(do_task(session, task), KARAT_OK);
    int64_t total = memory_allocation_count() - start, refusals = 0;

    for (int64_t n = 1; n <= total; n++) {
        if (n > FIRST && n <= total - LAST)
            continue;
        memory_fail_allocation(memory_allocation_count() + n);
        karat_status status = do_task(session, task);
        memory_fail_allocation(0);
        assert_true(status == KARAT_OUT_OF_MEMORY || status == KARAT_OK);
        refusals += status == KARAT_OUT_OF_MEMORY;
    }
    assert_true(refusals >= 4);
    assert_int_equal(do_task(session, task), KARAT_OK);
    karat_session_free(session);
    assert_int_equal(memory_in_use(), before);
}

static void a_failed_allocation_is_an_error_with_no_leak(void **state)
{
    (void)state;
    fail_each_allocation(SYNTHETIC("yolov5s"), KARAT_DETECT);
    fail_each_allocation(SYNTHETIC("vitpose_s"), KARAT_POSE);
    fail_each_allocation(SYNTHETIC("depthnet_float"), KARAT_DEPTH);
    fail_each_allocation(SYNTHETIC("mobilenet_v2"), KARAT_CLASSIFY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_may_be_padded),
        cmocka_unit_test(samples_may_have_sixteen_bits),
        cmocka_unit_test(misuse_is_an_error),
        cmocka_unit_test(a_failed_allocation_is_an_error_with_no_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
