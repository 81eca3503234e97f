// Uses ONNX Runtime's C++ API on the models that check_c_api.py writes into the working folder, and
// prints all that it is told. The real library and the shim must lead to the same text.
#include <algorithm>
#include <fstream>
#include <future>
#include <iostream>
#include <iterator>
#include <set>
#include <thread>

#include <onnxruntime_cxx_api.h>

using Floats = std::vector<float>;
using Shape = std::vector<int64_t>;

static const char *const INPUTS[] = {"x"}, *const OUTPUTS[] = {"y", "count"};

template <class Item> std::ostream &operator<<(std::ostream &out, const std::vector<Item> &items)
{
    out << '[';
    for (const Item &item : items)
        out << ' ' << item;
    return out << " ]";
}

template <class... Parts> static void say(const Parts &...parts)
{
    ((std::cout << parts << ' '), ...) << '\n';
}

template <class Action> static void attempt(const char *what, Action action, bool show_code = true)
{
    try {
        action();
        say(what, "succeeds");
    } catch (const Ort::Exception &error) {
        say(what, "fails", show_code ? error.GetOrtErrorCode() : 0);
    }
}

static Ort::Value wrap(Floats &values, const Shape &shape)
{
    auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    return Ort::Value::CreateTensor(memory, values.data(), values.size(), shape.data(),
                                    shape.size());
}

static Floats floats_of(const Ort::Value &value)
{
    const float *data = value.GetTensorData<float>();
    return Floats(data, data + value.GetTensorTypeAndShapeInfo().GetElementCount());
}

static void show_type(const Ort::TypeInfo &type)
{
    say("  kind", type.GetONNXType());
    if (type.GetONNXType() == ONNX_TYPE_SEQUENCE)
        return show_type(type.GetSequenceTypeInfo().GetSequenceElementType());
    if (type.GetONNXType() == ONNX_TYPE_OPTIONAL)
        return show_type(type.GetOptionalTypeInfo().GetOptionalElementType());
    auto info = type.GetTensorTypeAndShapeInfo();
    say("  tensor", info.GetElementType(), info.GetShape(), info.GetSymbolicDimensions(),
        info.HasShape());
}

static void describe(const Ort::Session &session)
{
    say(session.GetInputNames(), session.GetOutputNames(),
        session.GetOverridableInitializerNames());
    for (size_t i = 0; i < session.GetInputCount(); i++)
        show_type(session.GetInputTypeInfo(i));
    for (size_t i = 0; i < session.GetOutputCount(); i++)
        show_type(session.GetOutputTypeInfo(i));
    for (size_t i = 0; i < session.GetOverridableInitializerCount(); i++)
        show_type(session.GetOverridableInitializerTypeInfo(i));
}

static void show_metadata(const Ort::ModelMetadata &metadata)
{
    Ort::AllocatorWithDefaultOptions allocator;
    say(metadata.GetProducerNameAllocated(allocator).get(),
        metadata.GetGraphNameAllocated(allocator).get(),
        metadata.GetDomainAllocated(allocator).get(),
        metadata.GetDescriptionAllocated(allocator).get(), metadata.GetVersion(),
        metadata.LookupCustomMetadataMapAllocated("absent", allocator) == nullptr);
    std::set<std::string> keys;
    for (const auto &key : metadata.GetCustomMetadataMapKeysAllocated(allocator))
        keys.insert(key.get());
    for (const auto &key : keys)
        say(key, metadata.LookupCustomMetadataMapAllocated(key.c_str(), allocator).get());
}

static void run(Ort::Session &session, Floats values, const Shape &shape)
{
    Ort::Value x = wrap(values, shape);
    auto results = session.Run(Ort::RunOptions{nullptr}, INPUTS, &x, 1, OUTPUTS, 2);
    say(floats_of(results[0]), results[0].GetTensorTypeAndShapeInfo().GetShape(),
        results[0].GetTensorSizeInBytes(), *results[1].GetTensorData<int64_t>(),
        results[0].GetTensorMemoryInfo().GetAllocatorName(), results[0].IsTensor());
    show_type(results[1].GetTypeInfo());
}

static void run_into_buffers(Ort::Session &session)
{
    Floats values = {1, 2, 3}, y(3);
    Ort::Value x = wrap(values, {1, 3}), output = wrap(y, {1, 3}), misfit = wrap(y, {3, 1});
    session.Run({}, INPUTS, &x, 1, OUTPUTS, &output, 1);
    say(y, output.At<float>({0, 2}));
    attempt(
        "a misfit", [&] { session.Run({}, INPUTS, &x, 1, OUTPUTS, &misfit, 1); }, false);

    Ort::IoBinding binding(session);
    binding.BindInput("x", x);
    binding.BindOutput("y", output);
    binding.BindOutput("count", Ort::MemoryInfo("Cpu", OrtDeviceAllocator, 0, OrtMemTypeDefault));
    values[0] = 100;
    binding.SynchronizeInputs();
    session.Run({}, binding);
    say(y, binding.GetOutputNames(), *binding.GetOutputValues()[1].GetTensorData<int64_t>());
    binding.ClearBoundOutputs();
    say(binding.GetOutputNames(), binding.GetOutputValues().size());
}

static void run_on_threads(Ort::Session &session)
{
    auto total = [&](float start) {
        double sum = 0;
        for (int turn = 0; turn < 200; turn++) {
            Floats values(3 * (1 + turn % 5), start + turn);
            Ort::Value x = wrap(values, {1 + turn % 5, 3});
            sum += floats_of(session.Run({}, INPUTS, &x, 1, OUTPUTS, 1)[0]).back();
        }
        return sum;
    };
    std::vector<std::future<double>> totals;
    for (int thread = 0; thread < 4; thread++)
        totals.push_back(std::async(std::launch::async, total, 1000 * thread));
    for (auto &each : totals)
        say(each.get());
}

static void run_with_options(Ort::Session &session)
{
    Floats values = {1, 2, 3};
    Ort::Value x = wrap(values, {1, 3}), y{nullptr};
    Ort::RunOptions options;
    options.SetRunTag("tag").SetRunLogSeverityLevel(4).AddConfigEntry("key", "value");
    say(options.GetRunTag(), options.GetRunLogSeverityLevel(), options.GetConfigEntry("key"));
    options.SetTerminate();
    attempt("a terminated run", [&] { session.Run(options, INPUTS, &x, 1, OUTPUTS, 1); });
    options.UnsetTerminate();

    std::promise<bool> done;
    auto callback = [](void *user, OrtValue **, size_t count, OrtStatusPtr status) {
        static_cast<std::promise<bool> *>(user)->set_value(Ort::Status(status).IsOK() && count);
    };
    session.RunAsync(options, INPUTS, &x, 1, OUTPUTS, &y, 1, callback, &done);
    say(done.get_future().get());
    say(floats_of(y));
}

static void run_sequences(Ort::Env &env)
{
    Ort::Session session(env, "sequences.onnx", {});
    describe(session);
    Floats first = {1, 2}, second = {3};
    std::vector<Ort::Value> items;
    items.push_back(wrap(first, {2}));
    items.push_back(wrap(second, {1}));
    const char *const inputs[] = {"list"}, *const outputs[] = {"longer", "has"};
    Ort::Value list = Ort::Value::CreateSequence(items);
    auto results = session.Run({}, inputs, &list, 1, outputs, 2);
    say(results[0].IsTensor(), results[0].GetCount(), *results[1].GetTensorData<bool>());
    Ort::AllocatorWithDefaultOptions allocator;
    for (int i = 0; i < 3; i++)
        say(floats_of(results[0].GetValue(i, allocator)));
}

// Each run draws new numbers, whichever thread makes it, and even from a node with its own seed.
static void draw(Ort::Env &env)
{
    Ort::Session session(env, "random.onnx", {});
    std::vector<std::future<Floats>> draws;
    for (int thread = 0; thread < 12; thread++)
        draws.push_back(std::async(std::launch::async, [&] {
            return floats_of(session.Run({}, nullptr, nullptr, 0, OUTPUTS, 1)[0]);
        }));
    std::set<Floats> distinct;
    for (auto &each : draws)
        distinct.insert(each.get());
    say("distinct draws", distinct.size());
}

static Ort::SessionOptions choose_options(Ort::Env &env)
{
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(2).SetInterOpNumThreads(1).DisableMemPattern().SetLogId("id");
    options.SetGraphOptimizationLevel(ORT_ENABLE_ALL).AddConfigEntry("key", "value");
    say(options.GetConfigEntry("key"), options.HasConfigEntry("absent"));
    attempt(
        "CUDA", [&] { options.AppendExecutionProvider_CUDA({}); }, false);
    attempt(
        "QNN", [&] { options.AppendExecutionProvider("QNN"); }, false);
    say(Ort::GetAvailableProviders().back());
    for (const auto &device : env.GetEpDevices())
        if (device.EpName() == std::string("CPUExecutionProvider"))
            say("a device", device.Device().Type());
    return options.Clone();
}

int main()
{
    std::cerr << Ort::GetBuildInfoString() << '\n';
    Ort::Env env(ORT_LOGGING_LEVEL_FATAL, "program");
    env.DisableTelemetryEvents();
    Ort::SessionOptions options = choose_options(env);
    attempt("a missing file", [&] { Ort::Session(env, "absent.onnx", options); });
    attempt("no model", [&] { Ort::Session(env, "no model", 8, options); });

    Ort::Session session(env, "affine.onnx", options);
    describe(session);
    show_metadata(session.GetModelMetadata());
    run(session, {1, -2, 3, 4, 5, -6}, {2, 3});
    run(session, {}, {0, 3});
    attempt("a wrong shape", [&] { run(session, {1, 2}, {1, 2}); });
    attempt("a short buffer", [&] { run(session, {1, 2}, {1, 3}); });
    run_into_buffers(session);
    run_on_threads(session);
    run_with_options(session);

    std::ifstream file("affine.onnx", std::ios::binary);
    std::string bytes(std::istreambuf_iterator<char>(file), {});
    Floats values = {7, 8, 9};
    Ort::Value bias = wrap(values, {3});
    options.AddFreeDimensionOverrideByName("batch", 1);
    describe(Ort::Session(env, "affine.onnx", options));
    options.AddInitializer("bias", bias);
    Ort::Session from_memory(env, bytes.data(), bytes.size(), options);
    bytes.assign(bytes.size(), '\0');
    run(from_memory, {1, 2, 3}, {1, 3});

    run_sequences(env);
    draw(env);
    say("the end");
}
