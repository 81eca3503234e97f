/* Runs tests/data/api/state.onnx, under another name, through onnxruntime.dll. */
#include <karat.h>
#include <stdio.h>
#include <stdlib.h>

#include "shim/abi.h"

static const OrtApi *ort;

static void check(OrtStatus *status)
{
    if (status) {
        fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    OrtEnv *env;
    OrtSessionOptions *options;
    OrtSession *session;
    OrtAllocator *allocator;
    OrtValue *x, *y = NULL;
    void *data;
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    check(ort->CreateEnv(3, "client", &env));
    check(ort->CreateSessionOptions(&options));
    check(ort->SetOptimizedModelFilePath(options, L"形.onnx"));
    check(ort->CreateSession(env, L"модель.onnx", options, &session));
    check(ort->GetAllocatorWithDefaultOptions(&allocator));
    check(ort->CreateTensorAsOrtValue(allocator, (int64_t[]){2, 2}, 2, KARAT_FLOAT32, &x));
    check(ort->GetTensorMutableData(x, &data));
    for (int i = 0; i < 4; i++)
        ((float *)data)[i] = (float)i + 1;

    const char *inputs[] = {"x", "state"}, *outputs[] = {"y"};
    check(ort->Run(session, NULL, inputs, (const OrtValue *[]){x, x}, 2, outputs, 1, &y));
    check(ort->GetTensorMutableData(y, &data));
    for (int i = 0; i < 4; i++)
        printf("%g\n", ((float *)data)[i]);
    ort->ReleaseValue(y);
    ort->ReleaseValue(x);
    ort->ReleaseSession(session);
    return EXIT_SUCCESS;
}
