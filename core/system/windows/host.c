/* Windows: threads, memory, the clock and Ctrl-C. Locks and threads are MinGW's pthreads. */
#include "core/system/host.h"

#include <malloc.h>
#include <stdlib.h>

#include "core/system/clock.h"
#include "core/system/interrupt.h"
#include "core/system/machine.h"
#include "core/system/pages.h"
#include "core/system/room.h"
#include "core/system/windows/wide.h"

/* Our threads outlive a FreeLibrary, so our code must too. */
__attribute__((constructor)) static void stay_loaded(void)
{
    static const wchar_t inside = 0;
    HMODULE module;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       &inside, &module);
}

void host_sleep_on(atomic_int *word, int value)
{
    WaitOnAddress((void *)word, &value, sizeof value, INFINITE);
}

void host_wake(atomic_int *word)
{
    WakeByAddressSingle((void *)word);
}

double clock_seconds(void)
{
    LARGE_INTEGER now, rate;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&rate);
    return (double)now.QuadPart / (double)rate.QuadPart;
}

/* ---- The machine */

/* The mask covers one group of up to 64 processors, and is empty for a process that spans more. */
int machine_cpus(void)
{
    DWORD_PTR allowed, all;
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed)
        return __builtin_popcountll(allowed);
    DWORD cpus = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return cpus > 0 ? (int)cpus : 1;
}

size_t machine_cache_bytes(void)
{
    DWORD size = 0;
    GetLogicalProcessorInformation(NULL, &size);
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION *parts = malloc(size);
    size_t count = parts && GetLogicalProcessorInformation(parts, &size) ? size / sizeof *parts : 0;
    size_t bytes = 0;
    for (size_t i = 0; i < count && bytes == 0; i++)
        if (parts[i].Relationship == RelationCache && parts[i].Cache.Level == 2)
            bytes = parts[i].Cache.Size;
    free(parts);
    return bytes;
}

size_t machine_memory(void)
{
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    return GlobalMemoryStatusEx(&status) ? status.ullTotalPhys : SIZE_MAX;
}

/* ---- Memory. Huge pages take a privilege that few programs have. */

void *pages_allocate(size_t bytes, size_t *length)
{
    *length = bytes;
    return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void pages_free(void *start, size_t length)
{
    (void)length;
    VirtualFree(start, 0, MEM_RELEASE);
}

void *heap_allocate(size_t bytes)
{
    return _aligned_malloc(bytes, CACHE_LINE);
}

void heap_free(void *block)
{
    _aligned_free(block);
}

bool room_for_mapping(size_t bytes)
{
    size_t length;
    void *trial = pages_allocate(bytes, &length);
    if (trial)
        pages_free(trial, length);
    return trial != NULL;
}

/* ---- Ctrl-C. Windows calls the newest handler first, on a thread of its own. */

static void (*watcher)(void *context);
static void *watcher_context;
static atomic_bool watching;
static atomic_int noticing;

static BOOL WINAPI on_interrupt(DWORD event)
{
    noticing++;
    if (event == CTRL_C_EVENT && watching)
        watcher(watcher_context);
    noticing--;
    return FALSE; /* on to the program's own */
}

void interrupt_watch(void (*notice)(void *context), void *context)
{
    watcher = notice;
    watcher_context = context;
    watching = SetConsoleCtrlHandler(on_interrupt, TRUE);
}

void interrupt_unwatch(void)
{
    if (!atomic_exchange(&watching, false))
        return;
    SetConsoleCtrlHandler(on_interrupt, FALSE);
    while (noticing > 0)
        continue;
}
