/* Providers and their devices. There is one of each: the CPU. */
#include "shim/shim.h"

#define CPU_PROVIDER "CPUExecutionProvider"

struct OrtHardwareDevice {
    OrtHardwareDeviceType type;
    const char *vendor;
    OrtKeyValuePairs metadata;
};

struct OrtEpDevice {
    const char *provider, *vendor;
    const OrtHardwareDevice *hardware;
    OrtKeyValuePairs metadata, options;
};

static const OrtHardwareDevice cpu = {.type = HARDWARE_CPU, .vendor = ""};
static const OrtEpDevice karat = {.provider = CPU_PROVIDER, .vendor = "Karat", .hardware = &cpu};

OrtStatus *GetAvailableProviders(char ***names, int *count)
{
    static char name[] = CPU_PROVIDER, *providers[] = {name};
    *names = providers;
    *count = 1;
    return NULL;
}

OrtStatus *SessionOptionsAppendExecutionProvider(OrtSessionOptions *options, const char *name,
                                                 const char *const *keys, const char *const *values,
                                                 size_t count)
{
    (void)options, (void)keys, (void)values, (void)count;
    REQUIRE(name, "the provider's name is NULL");
    return strcmp(name, "CPU") == 0 || strcmp(name, CPU_PROVIDER) == 0 ? NULL : no_device(name);
}

OrtStatus *GetEpDevices(const OrtEnv *env, const OrtEpDevice *const **devices, size_t *count)
{
    static const OrtEpDevice *const all[] = {&karat};
    (void)env;
    *devices = all;
    *count = 1;
    return NULL;
}

OrtStatus *SessionGetEpDeviceForInputs(const OrtSession *session, const OrtEpDevice **devices,
                                       size_t count)
{
    (void)session;
    for (size_t i = 0; i < count; i++)
        devices[i] = &karat;
    return NULL;
}

OrtStatus *SessionGetEpDeviceForOutputs(const OrtSession *session, const OrtEpDevice **devices,
                                        size_t count)
{
    return SessionGetEpDeviceForInputs(session, devices, count);
}

const char *EpDevice_EpName(const OrtEpDevice *device)
{
    return device->provider;
}

const char *EpDevice_EpVendor(const OrtEpDevice *device)
{
    return device->vendor;
}

const OrtKeyValuePairs *EpDevice_EpMetadata(const OrtEpDevice *device)
{
    return &device->metadata;
}

const OrtKeyValuePairs *EpDevice_EpOptions(const OrtEpDevice *device)
{
    return &device->options;
}

const OrtHardwareDevice *EpDevice_Device(const OrtEpDevice *device)
{
    return device->hardware;
}

const OrtMemoryInfo *EpDevice_MemoryInfo(const OrtEpDevice *device, OrtDeviceMemoryType type)
{
    (void)device, (void)type;
    return cpu_memory();
}

OrtHardwareDeviceType HardwareDevice_Type(const OrtHardwareDevice *device)
{
    return device->type;
}

const char *HardwareDevice_Vendor(const OrtHardwareDevice *device)
{
    return device->vendor;
}

const OrtKeyValuePairs *HardwareDevice_Metadata(const OrtHardwareDevice *device)
{
    return &device->metadata;
}
