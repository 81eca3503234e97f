/* Runs a model on an image of zeros:  cc run.c $(pkg-config --cflags --libs karat) -o run */
#include <karat.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    static float pixels[3 * 224 * 224];
    const int64_t dims[] = {1, 3, 224, 224};
    karat_model *model = NULL;
    karat_session *session = NULL;
    karat_tensor *image = NULL;
    int failed = karat_model_open(argc > 1 ? argv[1] : "model.onnx", &model) ||
                 karat_session_create(model, &session) ||
                 karat_tensor_wrap(KARAT_FLOAT32, 4, dims, pixels, &image) ||
                 karat_session_set_input(session, argc > 2 ? argv[2] : "input", image) ||
                 karat_session_run(session);
    if (failed)
        fprintf(stderr, "%s\n", karat_last_error());
    for (size_t i = 0; !failed && i < karat_session_output_count(session); i++) {
        const karat_tensor *output = karat_session_output(session, i);
        double first = 0;
        karat_tensor_read(output, 0, karat_tensor_count(output) > 0, &first);
        printf("%s: %lld values, the first %g\n", karat_session_output_name(session, i),
               (long long)karat_tensor_count(output), first);
    }
    karat_tensor_free(image);
    karat_session_free(session);
    karat_model_free(model);
    return failed;
}
