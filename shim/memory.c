/* Descriptions of memory, and the one allocator. */
#include "shim/shim.h"

enum { HOST_ACCESSIBLE = 5 }; /* an OrtDeviceMemoryType */

struct OrtMemoryInfo {
    const char *name; /* it follows the structure, in the same allocation */
    OrtMemoryInfoDeviceType device;
    int id;
    uint32_t vendor;
    OrtAllocatorType allocator_type;
    OrtMemType type;
    OrtDeviceMemoryType device_memory_type;
};

const OrtMemoryInfo *cpu_memory(void)
{
    static const OrtMemoryInfo cpu = {.name = "Cpu"};
    return &cpu;
}

/* Programs describe a GPU's memory before they know whether there is one, so only its use fails. */
OrtStatus *expect_host_memory(const OrtMemoryInfo *memory)
{
    REQUIRE(memory, "the memory info is NULL");
    if (memory->device != DEVICE_CPU && memory->device_memory_type != HOST_ACCESSIBLE)
        return fail(ORT_FAIL, "%s memory is not available: Karat runs on the CPU only",
                    memory->name);
    return NULL;
}

static OrtStatus *copy_memory_info(OrtMemoryInfo given, OrtMemoryInfo **memory)
{
    REQUIRE(given.name, "the name of the memory is NULL");
    size_t size = strlen(given.name) + 1;
    TRY_ALLOCATE(*memory, malloc(sizeof given + size));
    given.name = memcpy(*memory + 1, given.name, size);
    **memory = given;
    return NULL;
}

OrtStatus *CreateMemoryInfo(const char *name, OrtAllocatorType allocator_type, int id,
                            OrtMemType type, OrtMemoryInfo **memory)
{
    bool is_cpu = name && strcmp(name, "Cpu") == 0, is_pinned = name && strstr(name, "Pinned");
    OrtMemoryInfo given = {.name = name,
                           .device = is_cpu ? DEVICE_CPU : DEVICE_GPU,
                           .id = id,
                           .allocator_type = allocator_type,
                           .type = type,
                           .device_memory_type = is_pinned ? HOST_ACCESSIBLE : 0};
    return copy_memory_info(given, memory);
}

OrtStatus *CreateCpuMemoryInfo(OrtAllocatorType allocator_type, OrtMemType type,
                               OrtMemoryInfo **memory)
{
    return CreateMemoryInfo("Cpu", allocator_type, 0, type, memory);
}

OrtStatus *CreateMemoryInfo_V2(const char *name, OrtMemoryInfoDeviceType device, uint32_t vendor,
                               int32_t id, OrtDeviceMemoryType type, size_t alignment,
                               OrtAllocatorType allocator_type, OrtMemoryInfo **memory)
{
    (void)alignment;
    OrtMemoryInfo given = {.name = name,
                           .device = device,
                           .id = id,
                           .vendor = vendor,
                           .allocator_type = allocator_type,
                           .device_memory_type = type};
    return copy_memory_info(given, memory);
}

void ReleaseMemoryInfo(OrtMemoryInfo *memory)
{
    if (memory != cpu_memory())
        free(memory);
}

OrtStatus *CompareMemoryInfo(const OrtMemoryInfo *a, const OrtMemoryInfo *b, int *order)
{
    bool same = a->device == b->device && a->id == b->id && a->vendor == b->vendor &&
                a->allocator_type == b->allocator_type && a->type == b->type &&
                a->device_memory_type == b->device_memory_type;
    *order = same ? 0 : -1;
    return NULL;
}

OrtStatus *MemoryInfoGetName(const OrtMemoryInfo *memory, const char **name)
{
    *name = memory->name;
    return NULL;
}

OrtStatus *MemoryInfoGetId(const OrtMemoryInfo *memory, int *id)
{
    *id = memory->id;
    return NULL;
}

OrtStatus *MemoryInfoGetMemType(const OrtMemoryInfo *memory, OrtMemType *type)
{
    *type = memory->type;
    return NULL;
}

OrtStatus *MemoryInfoGetType(const OrtMemoryInfo *memory, OrtAllocatorType *type)
{
    *type = memory->allocator_type;
    return NULL;
}

void MemoryInfoGetDeviceType(const OrtMemoryInfo *memory, OrtMemoryInfoDeviceType *device)
{
    *device = memory->device;
}

OrtDeviceMemoryType MemoryInfoGetDeviceMemType(const OrtMemoryInfo *memory)
{
    return memory->device_memory_type;
}

uint32_t MemoryInfoGetVendorId(const OrtMemoryInfo *memory)
{
    return memory->vendor;
}

static void *allocate(OrtAllocator *allocator, size_t size)
{
    (void)allocator;
    return system_allocate_aligned(size);
}

static void release(OrtAllocator *allocator, void *memory)
{
    (void)allocator;
    system_free_aligned(memory);
}

static const OrtMemoryInfo *describe(const OrtAllocator *allocator)
{
    (void)allocator;
    return cpu_memory();
}

OrtStatus *GetAllocatorWithDefaultOptions(OrtAllocator **allocator)
{
    static OrtAllocator only = {.version = ORT_API_VERSION,
                                .Alloc = allocate,
                                .Free = release,
                                .Info = describe,
                                .Reserve = allocate};
    *allocator = &only;
    return NULL;
}

OrtStatus *CreateAllocator(const OrtSession *session, const OrtMemoryInfo *memory,
                           OrtAllocator **allocator)
{
    (void)session;
    TRY(expect_host_memory(memory));
    return GetAllocatorWithDefaultOptions(allocator);
}

OrtStatus *GetSharedAllocator(OrtEnv *env, const OrtMemoryInfo *memory, OrtAllocator **allocator)
{
    (void)env;
    *allocator = NULL;
    return memory->device == DEVICE_CPU ? GetAllocatorWithDefaultOptions(allocator) : NULL;
}

OrtStatus *AllocatorAlloc(OrtAllocator *allocator, size_t size, void **memory)
{
    REQUIRE(allocator, "the allocator is NULL");
    *memory = allocator->Alloc(allocator, size);
    return *memory || size == 0 ? NULL : &no_memory;
}

OrtStatus *AllocatorFree(OrtAllocator *allocator, void *memory)
{
    allocator->Free(allocator, memory);
    return NULL;
}

OrtStatus *AllocatorGetInfo(const OrtAllocator *allocator, const OrtMemoryInfo **memory)
{
    *memory = allocator->Info(allocator);
    return NULL;
}

OrtStatus *allocate_string(OrtAllocator *allocator, const char *text, char **copy)
{
    REQUIRE(allocator, "the allocator is NULL");
    text = text ? text : "";
    size_t size = strlen(text) + 1;
    TRY_ALLOCATE(*copy, allocator->Alloc(allocator, size));
    memcpy(*copy, text, size);
    return NULL;
}

/* These settings have no effect, so their handles only have to differ from NULL. */
static char unused;

OrtStatus *CreateArenaCfg(size_t most, int strategy, int first_chunk, int most_dead,
                          OrtArenaCfg **settings)
{
    (void)most, (void)strategy, (void)first_chunk, (void)most_dead;
    *settings = (OrtArenaCfg *)&unused;
    return NULL;
}

OrtStatus *CreateArenaCfgV2(const char *const *keys, const size_t *values, size_t count,
                            OrtArenaCfg **settings)
{
    (void)keys, (void)values, (void)count;
    *settings = (OrtArenaCfg *)&unused;
    return NULL;
}

OrtStatus *CreatePrepackedWeightsContainer(OrtPrepackedWeightsContainer **container)
{
    *container = (OrtPrepackedWeightsContainer *)&unused;
    return NULL;
}
